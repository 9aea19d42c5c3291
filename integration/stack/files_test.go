package stack_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestSecretsAreMadeOnceAndHaveNoDefault(t *testing.T) {
	folder := t.TempDir()
	path := makeEnv(t, folder)
	secrets := read(t, path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the secrets: %v %v", info, err)
	}
	if read(t, makeEnv(t, folder)) != secrets {
		t.Error("a second run changed the secrets")
	}
	another := read(t, makeEnv(t, t.TempDir()))
	for line := range strings.Lines(secrets) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if len(value) < 48 || strings.Count(secrets+another, value) != 1 {
			t.Errorf("%s is short or not random", name)
		}
		rig.Must(t, os.WriteFile(path, []byte(strings.Replace(secrets, line, "", 1)), 0o600))
		if _, err := load(t, path, threeNodes); err == nil || !strings.Contains(err.Error(), "make-env.sh") {
			t.Errorf("without %s: %v", name, err)
		}
		added, kept := strings.CutPrefix(read(t, makeEnv(t, folder)), strings.Replace(secrets, line, "", 1))
		if !kept || !strings.HasPrefix(added, name+"=") || len(added) != len(line) {
			t.Errorf("another run did not add just %s", name)
		}
	}
}

func TestEveryServiceKeepsTheRules(t *testing.T) {
	for _, files := range [][]string{oneNode, threeNodes} {
		for name, s := range project(t, files).Services {
			oneShot := strings.HasSuffix(name, "-init") || name == "nats-cli" || name == "suite"
			if lasts := s.Restart == "unless-stopped" && s.HealthCheck != nil && len(s.HealthCheck.Test) > 0; lasts == oneShot {
				t.Errorf("%s: only a lasting service has a restart policy and a health check, and each has both", name)
			}
			for _, port := range s.Ports {
				if port.HostIP != "127.0.0.1" {
					t.Errorf("%s publishes %s beyond loopback", name, port.Published)
				}
			}
			for needed, dependency := range s.DependsOn {
				if dependency.Condition == types.ServiceConditionStarted {
					t.Errorf("%s does not wait until %s is ready", name, needed)
				}
			}
			keepsData := false
			for _, volume := range s.Volumes {
				keepsData = keepsData || volume.Type == types.VolumeTypeVolume
				if _, err := os.Stat(volume.Source); volume.Type == types.VolumeTypeBind && (err != nil || !volume.ReadOnly) {
					t.Errorf("%s mounts %s, which is missing or writable", name, volume.Source)
				}
			}
			switch ours := slices.Contains(services, name); {
			case !ours && !oneShot && !keepsData:
				t.Errorf("%s has no volume", name)
			case ours && name != "control" && (len(s.Ports) > 0 || s.ContainerName != "" || s.Environment["ROOTSTREAM_TOKEN"] != nil):
				t.Errorf("%s cannot be scaled, or has the first token", name)
			case s.Build != nil && !strings.Contains(read(t, filepath.Join(s.Build.Context, s.Build.Dockerfile)), " AS "+s.Build.Target+"\n"):
				t.Errorf("the Dockerfile has no stage for %s", name)
			case strings.HasPrefix(s.Image, "nats:") && s.Image != "nats:"+server.VERSION+"-alpine":
				t.Errorf("%s is %s, and the tests run on %s", name, s.Image, server.VERSION)
			case slices.Contains(s.Entrypoint, "sh"):
				run(t, exec.Command("sh", "-n", onHost(s, s.Entrypoint[1])))
			}
		}
	}
}

// tool finds a program, or skips the test.
func tool(t *testing.T, name string, installedByCI bool) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && installedByCI && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("needs %s", name)
	}
	return path
}

func TestDockerComposeAcceptsTheFiles(t *testing.T) {
	compose := []string{"docker", "compose"}
	if exec.Command("docker", "compose", "version").Run() != nil {
		compose = []string{tool(t, "docker-compose", false)}
		if strings.HasPrefix(run(t, exec.Command(compose[0], "version", "--short")), "1.") {
			t.Skip("needs Docker Compose 2 or later")
		}
	}
	for _, files := range [][]string{oneNode, threeNodes} {
		args := append(slices.Clone(compose[1:]), "--env-file", makeEnv(t, t.TempDir()), "--profile", "*")
		for _, file := range files {
			args = append(args, "-f", file)
		}
		got := strings.Fields(run(t, exec.Command(compose[0], append(args, "config", "--services")...)))
		if slices.Sort(got); !slices.Equal(got, project(t, files).ServiceNames()) {
			t.Errorf("%v: Compose warns, or finds other services: %v", files, got)
		}
	}
}

func TestPrometheusAcceptsItsFilesAndTheDashboardsQueries(t *testing.T) {
	promtool := tool(t, "promtool", true)
	run(t, exec.Command(promtool, "check", "config", top+"/deploy/prometheus/prometheus.yml"))
	run(t, exec.Command(promtool, "test", "rules", top+"/deploy/prometheus/alerts_test.yml"))

	var rules []map[string]string
	for _, panel := range rig.Decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, read(t, top+"/deploy/grafana/dashboards/rootstream.json")).Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "panel", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	data, err := json.Marshal(map[string]any{"groups": []map[string]any{{"name": "dashboard", "rules": rules}}})
	rig.Must(t, err)
	path := filepath.Join(t.TempDir(), "dashboard.yml")
	rig.Must(t, os.WriteFile(path, data, 0o600))
	if run(t, exec.Command(promtool, "check", "rules", "--lint=none", path)); len(rules) == 0 {
		t.Error("the dashboard has no query")
	}
}
