package addon

import (
	"regexp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Names cannot be masked as other values are. Many differ from one rendering to the next, with a revision or a random
// suffix, and a plan must still say what it deletes. So only those words of a name are masked that a secret has made.

var nameWord = regexp.MustCompile(`[[:alnum:]]+`)

func wordsOfNames(objects []object) []string {
	var words []string
	for _, o := range objects {
		words = append(words, nameWord.FindAllString(o.GetNamespace()+"/"+o.GetName(), -1)...)
	}
	return words
}

// secretWords compares the names in two renderings that differ only in their secret values.
func secretWords(withSecrets, withStandIns []object) []string {
	public := wordsOfNames(withStandIns)
	return slices.DeleteFunc(wordsOfNames(withSecrets), func(word string) bool { return slices.Contains(public, word) })
}

// hideWords masks the secret words of names in a text.
func (f flow) hideWords(text string, shortest int) string {
	return nameWord.ReplaceAllStringFunc(text, func(word string) string {
		if len(word) >= shortest && slices.Contains(f.words, word) {
			return hidden
		}
		return word
	})
}

// shownAs returns the name under which an object is shown and approved.
func (secrets lazyFlow) shownAs(ref state.AddonObject) state.AddonObject {
	ref.Namespace, ref.Name = secrets().hideWords(ref.Namespace, 1), secrets().hideWords(ref.Name, 1)
	return ref
}

// hideNames gives the objects of a difference the names under which they are shown.
func (secrets lazyFlow) hideNames(a *state.Addon) {
	for i := range a.Changes {
		a.Changes[i].AddonObject = secrets.shownAs(a.Changes[i].AddonObject)
	}
	for _, refs := range [][]state.AddonObject{a.Prunes, a.Clashes} {
		for i := range refs {
			refs[i] = secrets.shownAs(refs[i])
		}
	}
}

// unapproved returns the prunes that a plan did not show. Masked names can be alike, so each approval counts once.
func unapproved(prunes, approved []state.AddonObject) []state.AddonObject {
	left := slices.Clone(prunes)
	for _, ref := range approved {
		if i := slices.Index(left, ref); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	return left
}
