package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func request(t *testing.T, method, target, etag string) *httptest.ResponseRecorder {
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	r, w := httptest.NewRequestWithContext(t.Context(), method, target, nil), httptest.NewRecorder()
	r.Header.Set("If-None-Match", etag)
	Before(api).ServeHTTP(w, r)
	return w
}

func TestAddresses(t *testing.T) {
	for _, test := range []struct {
		method, target string
		status         int
		contentType    string
	}{
		{"GET", "/", http.StatusFound, ""},
		{"GET", "/console", http.StatusFound, ""},
		{"GET", "/console/", http.StatusOK, "text/html"},
		{"GET", "/console/pipelines/shop/entities/main.js", http.StatusOK, "text/html"},
		{"GET", "/console/static/main.js", http.StatusOK, "text/javascript"},
		{"GET", "/console/static/lib", http.StatusNotFound, ""},
		{"GET", "/console/static/gone.js", http.StatusNotFound, ""},
		{"GET", "/pipelines", http.StatusTeapot, ""},
		{"POST", "/console/", http.StatusTeapot, ""},
	} {
		got := request(t, test.method, test.target, "")
		if contentType := got.Header().Get("Content-Type"); got.Code != test.status || !strings.HasPrefix(contentType, test.contentType) {
			t.Errorf("%s %s gives %d %s", test.method, test.target, got.Code, contentType)
		}
	}
}

func TestAPageIsGuardedAndRevalidated(t *testing.T) {
	header := request(t, "GET", "/console/", "").Header()
	if got := header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
		t.Errorf("the policy is %q", got)
	}
	if got := header.Get("Referrer-Policy"); got != "no-referrer" {
		t.Errorf("the referrer policy is %q", got)
	}
	if got := request(t, "GET", "/console/", header.Get("ETag")).Code; got != http.StatusNotModified {
		t.Errorf("a page that the browser has gives %d", got)
	}
}

func TestTheLinkHasTheTokenInItsFragment(t *testing.T) {
	if got := Link("http://127.0.0.1:1717", "a+b&c"); got != "http://127.0.0.1:1717/console/#token=a%2Bb%26c" {
		t.Error(got)
	}
}

var importLine = regexp.MustCompile(`(?m)^import \{ (.+) \} from '(.+)';$`)

// With no build step, nothing else notices a wrong import where there is no browser.
func TestEveryImportIsExportedAndUsed(t *testing.T) {
	modules := map[string]string{}
	err := fs.WalkDir(static, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if contentTypes[path.Ext(name)] == "" {
			t.Errorf("%s has no content type", name)
		}
		content, err := static.ReadFile(name)
		modules[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range modules {
		body := importLine.ReplaceAllString(content, "")
		for _, line := range importLine.FindAllStringSubmatch(content, -1) {
			from := path.Join(path.Dir(name), line[2])
			for symbol := range strings.SplitSeq(line[1], ", ") {
				if !regexp.MustCompile(`export (const|class|function|async function) ` + symbol + `\b`).MatchString(modules[from]) {
					t.Errorf("%s imports %s, which %s does not export", name, symbol, from)
				}
				if !regexp.MustCompile(`\b` + symbol + `\b`).MatchString(body) {
					t.Errorf("%s does not use %s", name, symbol)
				}
			}
		}
	}
}
