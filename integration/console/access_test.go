package console_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rootstream/rootstream/integration/rig"
)

func roles(t *testing.T, b *tab, d *rig.Deployment) {
	const password = "a long enough password"
	p := pipeline(t, d, "watched", 10, customers("watched"))
	defer retire(p)
	p.Apply()
	p.Wait()

	b.click("Users")
	for name, role := range map[string]string{"vera": "Viewer", "mario": "Manager"} {
		b.click("New user")
		b.fill("Username", name)
		b.fill("Password", password)
		b.click(role)
		b.look("user-dialog")
		b.click("Save user")
		b.seeIn("tr", name+" "+role)
	}
	b.look("users")
	b.click("Audit trail")
	b.see("createUser")
	b.look("audit")

	// Signing out ends the session under any poll that is on its way.
	b.expected = []string{"401"}
	signIn := func(current, name string) {
		t.Helper()
		b.click(current, "Sign out")
		b.fill("Username", name)
		b.look("sign-in")
		b.fill("Password", password)
		b.press(kb.Enter)
		b.control(name, "enabled")
	}
	absent := func(names ...string) {
		t.Helper()
		b.step("settled")
		for _, name := range names {
			b.control(name, "absent")
		}
	}

	signIn("Server token", "vera")
	b.see("Your role cannot open this page")
	b.click("Pipelines")
	absent("New pipeline", "Users", "Audit trail")
	b.click("watched")
	absent("Pause", "Pipeline options", "Options of customers")
	b.click("customers", "Check and repair")
	absent("Edit mapping", "Pause", "Look up", "Verify now", "Run sweep")
	b.click("Schedules")
	absent("New schedule")

	signIn("vera", "mario")
	b.open("/pipelines/watched/connections")
	absent("Edit", "Test connection", "Users")
	b.control("Pipeline options", "enabled")

	b.click("API tokens", "New token")
	b.fill("Name", "dashboard")
	b.click("Create token")
	b.see("Copy it now")
	b.look("token-secret")
	token := b.text(`document.querySelector('dialog pre').textContent`)
	admitted := func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, d.URL()+"/pipelines", nil)
		rig.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		reply, err := http.DefaultClient.Do(request)
		rig.Must(t, err)
		defer reply.Body.Close()
		return reply.StatusCode == http.StatusOK
	}
	if !admitted() {
		t.Error("the token that was shown does not work")
	}
	b.click("Close")
	b.seeIn("tr", "dashboard mario Viewer")
	b.look("tokens")
	b.click("Revoke", "Revoke token")
	b.see("No tokens yet")
	if admitted() {
		t.Error("the revoked token still works")
	}

	b.click("Dark theme")
	b.open("/")
	b.control("Light theme", "enabled")
}
