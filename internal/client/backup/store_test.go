package backup

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestFolder(t *testing.T) { testStore(t, t.TempDir(), 100<<10) }

// testStore holds for every kind of store. The first backups have about that size.
func testStore(t *testing.T, root string, size int) {
	t.Run("a backup comes back whole", func(t *testing.T) { testRoundTrip(t, root+"/whole", size) })
	t.Run("a failure leaves nothing", func(t *testing.T) { testFailure(t, root+"/failed", size) })
	t.Run("nothing is overwritten", func(t *testing.T) { testNoOverwrite(t, root+"/taken", size) })
	t.Run("the newest is chosen", func(t *testing.T) { testNewest(t, root+"/newest") })
	t.Run("retention", func(t *testing.T) { testRetention(t, root+"/kept") })
}

func names(t *testing.T, location string) []string {
	var found []string
	for _, o := range must(must(ParsePlace(location)).store.list(t.Context())) {
		found = append(found, o.name)
	}
	return found
}

func put(t *testing.T, s store, name string, content []byte) {
	must(s.create(t.Context(), name, func(w io.Writer) error { _, err := w.Write(content); return err }))
}

func edit(t *testing.T, s store, name string, change func([]byte) []byte) {
	file := must(s.open(t.Context(), name))
	defer file.Close()
	content := change(must(io.ReadAll(file)))
	check(s.remove(t.Context(), name))
	put(t, s, name, content)
}

func cut(data []byte) []byte  { return data[:len(data)-1] }
func flip(data []byte) []byte { data[len(data)/2]++; return data }

func testRoundTrip(t *testing.T, location string, size int) {
	f := newFixture(t, size)
	saved := f.save(location)
	if saved.Name != "prod-abcdefgh-20260101T010000.000Z.tar.age" || saved.Kubernetes != "v1.34.3" {
		t.Errorf("saved %+v", saved)
	}
	if listed := must(List(t.Context(), must(ParsePlace(location)))); !slices.Equal(listed, []Entry{saved}) {
		t.Errorf("listed %+v, want %+v", listed, saved)
	}
	for _, source := range []string{location, location + "/", saved.Location} {
		v := must(f.open(source))
		if v.Location != saved.Location || !reflect.DeepEqual(v.Manifest, f.manifest) || !reflect.DeepEqual(v.Keys, f.keys) {
			t.Errorf("%s gave %+v", source, v)
		}
		if !bytes.Equal(must(io.ReadAll(v.Database)), f.snapshot) {
			t.Errorf("%s gave another database", source)
		}
	}
	_, err := f.open(location + "/absent.age")
	expect(t, "an absent file", err, "absent.age does not exist")
}

func testFailure(t *testing.T, location string, size int) {
	f := newFixture(t, size)
	most := f.snapshot[:len(f.snapshot)-10]
	for want, database := range map[string]io.Reader{
		"ended after":        bytes.NewReader(most),
		"unexpected EOF":     io.MultiReader(bytes.NewReader(most), iotest.ErrReader(io.ErrUnexpectedEOF)),
		"changed on its way": bytes.NewReader(flip(slices.Clone(f.snapshot))),
	} {
		c := f.content()
		c.Database = database
		_, err := f.trySave(location, c)
		expect(t, "save", err, want)
	}
	if left := names(t, location); len(left) > 0 {
		t.Errorf("%v were left", left)
	}
	_, err := f.open(location)
	expect(t, "open", err, "holds no backup")
}

func testNoOverwrite(t *testing.T, location string, size int) {
	f := newFixture(t, 1)
	f.save(location + "/one.age")
	_, err := f.trySave(location+"/one.age", f.content())
	expect(t, "a second save", err, "one.age exists")

	s := must(ParsePlace(location)).store
	_, err = s.create(t.Context(), "raced", func(w io.Writer) error {
		put(t, s, "raced", []byte("first"))
		_, err := w.Write(make([]byte, size))
		return err
	})
	if got := must(s.stat(t.Context(), "raced")); !errors.Is(err, fs.ErrExist) || got.size != 5 {
		t.Errorf("the slower of two writers got %v, and the file has %d bytes", err, got.size)
	}
}

func testNewest(t *testing.T, location string) {
	f := newFixture(t, 1)
	f.save(location)
	second, third := f.save(location), f.save(location)
	p := must(ParsePlace(location))
	check(p.store.remove(t.Context(), third.Name+receiptSuffix))
	if v := must(f.open(location)); v.Location != second.Location {
		t.Errorf("opened %s, want %s", v.Location, second.Location)
	}
	must(f.open(third.Location))

	edit(t, p.store, second.Name, cut)
	_, err := f.open(location)
	expect(t, "a damaged newest", err, second.Name+", the newest backup: it is truncated")

	f.manifest.Identity.Cluster = "test"
	other := f.save(location)
	_, err = f.open(location)
	expect(t, "two clusters", err, "clusters prod, test")
	v := must(p.Open(t.Context(), must(LoadIdentities(f.identities, nil)), "test"))
	defer v.Close()
	if v.Location != other.Location {
		t.Errorf("opened %s, want %s", v.Location, other.Location)
	}
}

func testRetention(t *testing.T, location string) {
	f := newFixture(t, 1)
	f.manifest.Identity.ClusterID = "abcdefgh-rebuilt"
	foreign := f.save(location)
	f.manifest.Identity.ClusterID = "abcdefghij"
	named := f.save(location + "/before-upgrade.age")
	f.save(location + "/below")
	oldest, good, truncated, altered, unfinished := f.save(location), f.save(location), f.save(location), f.save(location), f.save(location)
	p := must(ParsePlace(location))
	edit(t, p.store, truncated.Name, cut)
	edit(t, p.store, altered.Name, flip)
	check(p.store.remove(t.Context(), unfinished.Name+receiptSuffix))
	put(t, p.store, "notes", nil)
	put(t, p.store, "notes.json", []byte("{}"))

	f.manifest.Taken = f.manifest.Taken.Add(-1000 * time.Hour) // a clock that is behind
	saved := f.save(location)
	before := names(t, location)
	done := must(Retain(t.Context(), p, saved, 2))
	want := slices.DeleteFunc(before, func(name string) bool { return strings.HasPrefix(name, oldest.Name) })
	if got := names(t, location); !slices.Equal(got, want) || len(done.Removed) != 1 || len(done.Damaged) != 2 {
		t.Errorf("retention did %+v and left %v, want %v", done, got, want)
	}
	if slices.ContainsFunc(done.Removed, func(e Entry) bool { return e.State != Removed }) {
		t.Errorf("an archive that was removed unread is vouched for: %+v", done.Removed)
	}
	states := map[string]State{}
	for _, e := range must(ListChecked(t.Context(), p)) {
		states[e.Name] = e.State
	}
	if want := (map[string]State{
		foreign.Name: Good, named.Name: Good, good.Name: Good, saved.Name: Good,
		altered.Name: Damaged, truncated.Name: Damaged, unfinished.Name: Unverified,
	}); !reflect.DeepEqual(states, want) {
		t.Errorf("listed %v, want %v", states, want)
	}

	edit(t, p.store, saved.Name, flip)
	_, err := Retain(t.Context(), p, saved, 1)
	expect(t, "a new backup that is damaged", err, "nothing was removed")
	must(f.open(good.Location))
}

func TestLeftoversOfThisClusterAreSwept(t *testing.T) {
	dir := t.TempDir()
	const ours, theirs = ".prod-abcdefgh-20250101T000000.000Z.tar.age.1.partial", ".prod-zzzzzzzz-20250101T000000.000Z.tar.age.1.partial"
	for _, name := range []string{ours, theirs} {
		check(os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	saved := newFixture(t, 1).save(dir)
	if got, want := names(t, dir), []string{theirs, saved.Name, saved.Name + receiptSuffix}; !slices.Equal(got, want) {
		t.Errorf("the folder holds %v, want %v", got, want)
	}
}

func (f *fixture) saveAt(location string, taken time.Time) Entry {
	c := f.content()
	c.Taken = taken
	return must(f.trySave(location, c))
}

func TestABackupDatedInTheFutureIsNotChosenOverOthers(t *testing.T) {
	f, dir := newFixture(t, 1), t.TempDir()
	ahead := f.saveAt(dir, time.Now().Add(1000*time.Hour))
	must(f.open(dir)) // There is no other to choose.
	f.saveAt(dir, time.Now())
	_, err := f.open(dir)
	expect(t, "the folder", err, ahead.Name+" is dated in the future")
	must(f.open(ahead.Location))

	dir = t.TempDir()
	f.saveAt(dir, time.Now())
	slightly := f.saveAt(dir, time.Now().Add(time.Minute))
	if v := must(f.open(dir)); v.Location != slightly.Location {
		t.Errorf("opened %s, want %s", v.Location, slightly.Location)
	}
}

func TestABackupDatedInTheFutureDisplacesNoOther(t *testing.T) {
	f, dir, now := newFixture(t, 1), t.TempDir(), time.Now()
	p := must(ParsePlace(dir))
	oldest := f.saveAt(dir, now.Add(-2*time.Hour))
	f.saveAt(dir, now.Add(-time.Hour))
	ahead := f.saveAt(dir, now.Add(1000*time.Hour))
	done := must(Retain(t.Context(), p, f.saveAt(dir, now), 2))
	if len(done.Removed) != 1 || done.Removed[0].Name != oldest.Name || len(done.Damaged) != 1 || done.Damaged[0].Name != ahead.Name {
		t.Errorf("retention did %+v", done)
	}

	// If it is the workstation's clock that is behind, the folder must not grow for ever.
	done = must(Retain(t.Context(), p, f.saveAt(dir, now.Add(1001*time.Hour)), 1))
	if len(done.Removed) != 3 {
		t.Errorf("retention did %+v", done)
	}
}

func TestAReceiptThatCannotBeReadDoesNotSelectAnOlderBackup(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"truncated":      func(data []byte) []byte { return data[:len(data)/2] },
		"empty":          func([]byte) []byte { return nil },
		"a newer format": func([]byte) []byte { return []byte(`{"format": 99}`) },
		"incomplete":     func([]byte) []byte { return []byte(`{"format": 1}`) },
	} {
		t.Run(name, func(t *testing.T) {
			f, dir := newFixture(t, 1), t.TempDir()
			s := must(ParsePlace(dir)).store
			older, newer := f.save(dir), f.save(dir)
			edit(t, s, newer.Name+receiptSuffix, spoil)
			_, err := f.open(dir)
			expect(t, "the newer", err, newer.Location)
			expect(t, "the older", err, older.Location)
			must(f.open(newer.Location))
			must(f.open(older.Location))

			// Neither an earlier one nor another cluster's stands in the way.
			latest := f.save(dir)
			f.manifest.Identity.Cluster = "prod-eu"
			edit(t, s, f.save(dir).Name+receiptSuffix, spoil)
			if v := must(f.open(dir)); v.Location != latest.Location {
				t.Errorf("opened %s, want %s", v.Location, latest.Location)
			}

			named := f.save(dir + "/before-upgrade.age")
			edit(t, s, named.Name+receiptSuffix, spoil)
			_, err = f.open(dir)
			expect(t, "one whose name tells nothing", err, named.Location)
		})
	}
}
