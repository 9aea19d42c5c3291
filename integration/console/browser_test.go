package console_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/rootstream/rootstream/integration/rig"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each page, in both themes and at two widths")

//go:embed testdata/user.js
var userScript string

// startChromium gives the context of a browser that ends with the test.
func startChromium(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("chromium is not on PATH")
	} else if err != nil {
		t.Skip("needs chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(rig.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, endAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(endAllocator)
	browser, endBrowser := chromedp.NewContext(allocator)
	t.Cleanup(endBrowser)
	rig.Must(t, chromedp.Do(browser))
	return browser
}

// A tab is a page of the browser, worked as a user would. Each step waits until it can be done.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string

	mu sync.Mutex
	// errors is what the browser has logged, and expected holds parts of the messages that a test provokes.
	errors, expected []string
}

// openTab fails the test, at its end, if the browser has logged an error.
func openTab(browser context.Context, t *testing.T, serverURL string) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	b := &tab{t: t, ctx: ctx, url: serverURL + "/console"}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Type == "error" {
				b.mu.Lock()
				b.errors = append(b.errors, message.String())
				b.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
			t.Logf("the page:\n%s", text)
		}
		closeTab()
		listening.Wait()
		for _, logged := range b.errors {
			if !slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(logged, part) }) {
				t.Errorf("the browser logged: %s", logged)
			}
		}
	})
	b.resize(1024, 768)
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	rig.Must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b *tab) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }

// open loads an address below /console.
func (b *tab) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + address))
}

// text evaluates JavaScript that gives a string, or a promise of one.
func (b *tab) text(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	rig.Must(b.t, err)
	return text
}

// step calls a method of user.js until it has nothing to object.
func (b *tab) step(method string, args ...string) {
	b.t.Helper()
	list, err := json.Marshal(append([]string{}, args...))
	rig.Must(b.t, err)
	rig.Eventually(b.t, func() string { return b.text(fmt.Sprintf("%s.%s(...%s)", strings.TrimSpace(userScript), method, list)) })
}

// click presses controls, by their names, one after the other.
func (b *tab) click(names ...string) {
	b.t.Helper()
	for _, name := range names {
		b.step("click", name)
	}
}

// fill replaces the text of a field.
func (b *tab) fill(name, text string) {
	b.t.Helper()
	b.step("selectText", name)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	rig.Must(b.t, err)
}

func (b *tab) choose(name, option string) {
	b.t.Helper()
	b.step("choose", name, option)
}

func (b *tab) press(key string, options ...chromedp.KeyOption) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(key, options...))
}

// see waits for texts in the page, or in the dialog above it.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.seeIn(":scope > *", text)
	}
}

func (b *tab) seeIn(selector, text string) {
	b.t.Helper()
	b.step("see", selector, text)
}

// control waits for a control to be absent, disabled, focused, or else enabled.
func (b *tab) control(name, state string) {
	b.t.Helper()
	b.step("control", name, state)
}

// look checks that the page has loaded and fits 1024 pixels, and takes its pictures if they are wanted.
func (b *tab) look(name string) {
	b.t.Helper()
	b.step("settled")
	b.step("fits")
	if *screenshots == "" {
		return
	}
	for _, size := range [][2]int64{{1360, 860}, {1024, 768}} {
		b.resize(size[0], size[1])
		for _, theme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
			})
			rig.Must(b.t, err)
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			rig.Must(b.t, err)
			rig.Must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s.%d.%s.png", name, size[0], theme)), picture, 0o600))
		}
	}
}
