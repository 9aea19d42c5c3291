// Package stack_test checks docker-compose.yml and deploy/ without a Docker
// engine. It loads the files as Compose does, and runs each Rootstream service
// as a process, with loopback addresses and stand-ins in place of the containers.
package stack_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const top = "../.."

var (
	oneNode    = []string{top + "/docker-compose.yml"}
	threeNodes = []string{top + "/docker-compose.yml", top + "/deploy/three-nodes.yml"}
	services   = []string{"control", "capture", "deriver", "assembler", "writer"}
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(data)
}

// run gives the output of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// makeEnv takes the documented step in a folder, and gives the path of the secrets.
func makeEnv(t *testing.T, folder string) string {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	script, err := filepath.Abs(top + "/deploy/make-env.sh")
	rig.Must(t, err)
	cmd := exec.Command(script)
	cmd.Dir = folder
	run(t, cmd)
	return filepath.Join(folder, ".env")
}

// load reads compose files with every profile on.
func load(t *testing.T, envFile string, files []string) (*types.Project, error) {
	t.Helper()
	options, err := cli.NewProjectOptions(files, cli.WithEnvFiles(envFile), cli.WithDotEnv, cli.WithProfiles([]string{"*"}))
	rig.Must(t, err)
	return options.LoadProject(t.Context())
}

func project(t *testing.T, files []string) *types.Project {
	t.Helper()
	loaded, err := load(t, makeEnv(t, t.TempDir()), files)
	rig.Must(t, err)
	return loaded
}
