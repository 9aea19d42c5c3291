package repository

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func hasAnchor(page []byte, anchor string) bool {
	for _, title := range heading.FindAllSubmatch(page, -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(title[1])), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksLeadSomewhereAndTheREADMEHasEveryPage(t *testing.T) {
	inREADME := map[string]bool{}
	pages := files(t, ".md")
	for _, name := range pages {
		page, err := fs.ReadFile(root, name)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range link.FindAllStringSubmatch(string(page), -1) {
			to, anchor := name, found[2]
			if found[1] != "" {
				to = path.Join(path.Dir(name), found[1])
			}
			inREADME[to] = inREADME[to] || name == "README.md"
			if _, err := fs.Stat(root, to); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, to)
			} else if other, _ := fs.ReadFile(root, to); anchor != "" && !hasAnchor(other, anchor) {
				t.Errorf("%s links to #%s, which %s lacks", name, anchor, to)
			}
		}
	}
	for _, name := range pages {
		if path.Dir(name) == "docs" && !inREADME[name] {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
