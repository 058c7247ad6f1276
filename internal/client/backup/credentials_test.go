package backup

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func useMetadataService(t *testing.T, handler http.HandlerFunc) {
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", serve(t, handler))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
}

// useInstanceRole serves the keys instance-1, instance-2 and so on, and returns how many have been fetched.
func useInstanceRole(t *testing.T, lifetime time.Duration) *atomic.Int32 {
	const roles = "/latest/meta-data/iam/security-credentials/"
	var issued atomic.Int32
	useMetadataService(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut:
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			fmt.Fprint(w, "session")
		case r.Header.Get("X-Aws-Ec2-Metadata-Token") != "session":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == roles:
			fmt.Fprint(w, "backups")
		case r.URL.Path == roles+"backups":
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": "instance-%d", "SecretAccessKey": "s", "Token": "t", "Expiration": %q}`,
				issued.Add(1), time.Now().Add(lifetime).UTC().Format(time.RFC3339))
		default:
			http.NotFound(w, r)
		}
	})
	return &issued
}

// useSTS serves a key whose name is the request's action.
func useSTS(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_STS", serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[1]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>%[2]s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"), time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	}))
}

// openSigner opens a bucket. The function that it returns makes a request, and returns the key and the token that signed it.
func openSigner(t *testing.T) func() string {
	t.Setenv("AWS_ENDPOINT_URL", serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("location") {
			fmt.Fprint(w, "<LocationConstraint/>")
			return
		}
		_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		id, _, _ := strings.Cut(scope, "/")
		w.Header().Set("ETag", id+"+"+r.Header.Get("X-Amz-Security-Token"))
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	}))
	place, err := ParsePlace("s3://bucket")
	if err != nil {
		t.Fatal(err)
	}
	return func() string { return must(place.store.stat(t.Context(), "a")).tag }
}

func TestTheOrderOfCredentials(t *testing.T) {
	const (
		opsKeys = "[ops]\naws_access_key_id = ops\naws_secret_access_key = s\naws_session_token = t\n"
		keys    = "[default]\naws_access_key_id = file\naws_secret_access_key = s\n" + opsKeys
		role    = "[default]\nrole_arn = arn:aws:iam::1:role/backups\nsource_profile = ops\n"
		process = "[default]\ncredential_process = echo '{\"Version\": 1, \"AccessKeyId\": \"process\", \"SecretAccessKey\": \"s\"}'\n"
	)
	key := []string{"AWS_ACCESS_KEY_ID=env", "AWS_SECRET_ACCESS_KEY=s", "AWS_SESSION_TOKEN=t"}
	webIdentity := []string{"AWS_WEB_IDENTITY_TOKEN_FILE=" + tempFile(t, "token"), "AWS_ROLE_ARN=arn:aws:iam::1:role/backups"}
	for name, c := range map[string]struct {
		env                []string
		file, config, want string
	}{
		"variables before the file":          {env: key, file: keys, want: "env+t"},
		"variables before an absent profile": {env: append([]string{"AWS_PROFILE=absent"}, key...), want: "env+t"},
		"the default profile":                {file: keys, want: "file+"},
		"a named profile":                    {env: []string{"AWS_PROFILE=ops"}, file: keys, want: "ops+t"},
		"a file from Windows":                {file: "\ufeff" + strings.ReplaceAll(keys, "\n", "\r\n"), want: "file+"},
		"the file before a web identity":     {env: webIdentity, file: keys, want: "file+"},
		"the file before its profile's role": {file: keys, config: role, want: "file+"},
		"a web identity":                     {env: webIdentity, want: "AssumeRoleWithWebIdentity+t"},
		"a profile's role":                   {file: opsKeys, config: role, want: "AssumeRole+t"},
		"a profile's process":                {config: process, want: "process+"},
		"the instance's role":                {want: "instance-1+t"},
	} {
		t.Run(name, func(t *testing.T) {
			clearAWS(t)
			useSTS(t)
			issued := useInstanceRole(t, time.Hour)
			t.Setenv("AWS_SHARED_CREDENTIALS_FILE", tempFile(t, c.file))
			t.Setenv("AWS_CONFIG_FILE", tempFile(t, c.config))
			for _, pair := range c.env {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			signer := openSigner(t)
			if first, second := signer(), signer(); first != c.want || second != c.want {
				t.Errorf("signed as %s and %s, want %s", first, second, c.want)
			}
			if issued.Load() > 0 && !strings.HasPrefix(c.want, "instance") {
				t.Error("the metadata service was asked too")
			}
		})
	}
}

func TestAnInstanceRoleIsRenewedOnceItHasExpired(t *testing.T) {
	clearAWS(t)
	useInstanceRole(t, 0)
	signer := openSigner(t)
	if first, second := signer(), signer(); first == second {
		t.Errorf("signed as %s twice", first)
	}
}

func TestAMistakeInTheCredentialsDoesNotFallToTheInstanceRole(t *testing.T) {
	const secret = "hunter2"
	for want, setting := range map[string][2]string{
		"only one of":              {"AWS_SECRET_ACCESS_KEY", secret},
		`the profile "absent"`:     {"AWS_PROFILE", "absent"},
		"only half of a key":       {"AWS_SHARED_CREDENTIALS_FILE", tempFile(t, "[default]\naws_secret_access_key = "+secret)},
		"cannot be read as a file": {"AWS_SHARED_CREDENTIALS_FILE", tempFile(t, "[default]\n"+secret)},
		"is a directory":           {"AWS_SHARED_CREDENTIALS_FILE", os.TempDir()},
		"larger than 1 MiB":        {"AWS_SHARED_CREDENTIALS_FILE", tempFile(t, strings.Repeat("\n", 1<<20+1))},
		"credential_process":       {"AWS_CONFIG_FILE", tempFile(t, "[default]\ncredential_process = echo "+secret)},
	} {
		t.Run(want, func(t *testing.T) {
			clearAWS(t)
			issued := useInstanceRole(t, time.Hour)
			t.Setenv(setting[0], setting[1])
			_, err := ParsePlace("s3://bucket")
			expect(t, setting[0], err, want)
			if strings.Contains(fmt.Sprint(err), secret) || issued.Load() > 0 {
				t.Errorf("got %v, and %d keys were fetched", err, issued.Load())
			}
		})
	}
}

func TestALackOfCredentialsIsReportedQuickly(t *testing.T) {
	for name, service := range map[string]http.HandlerFunc{
		"no role":   http.NotFound,
		"no answer": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			clearAWS(t)
			useMetadataService(t, service)
			began := time.Now()
			_, err := ParsePlace("s3://bucket")
			expect(t, name, err, "there are no credentials for S3: set AWS_ACCESS_KEY_ID")
			if took := time.Since(began); took > chainTimeout/4 {
				t.Errorf("it took %s", took)
			}
			t.Log(err)
		})
	}
}
