package rig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The secrets of every deployment.
const (
	Token     = "rig-token-0123456789abcdef"
	NATSToken = "rig-nats-0123456789abcdef"
	SecretKey = "rig-secret-0123456789abcdef"
)

// Calm is an ack wait under which a busy machine causes no redelivery, for tests that count.
const Calm = 30 * time.Second

// SleepAtOnce, in Options.Env, has every entity sleep as soon as it is idle. ROOTSTREAM_TEST_SLEEP gives it to all deployments.
const SleepAtOnce = "ROOTSTREAM_KEEP_AWAKE=0"

// Split is each service in a process of its own, with two assemblers and two writers.
var Split = []string{"control", "capture", "deriver", "assembler", "assembler", "writer", "writer"}

// Options shape a deployment. The zero value is one process with its embedded NATS.
type Options struct {
	// Processes has the --services of each process. They share an external NATS.
	Processes []string
	// Embedded is the --services of the one process otherwise. Those that are added later join its NATS.
	Embedded string
	// NATS is that server's URL. By default one is started.
	NATS string
	// AckWait defaults to 5 seconds, so that a dead worker is soon replaced.
	AckWait time.Duration
	// Env is added to every process's environment.
	Env []string
	// Binary runs the processes and the commands. By default it is the one built from this checkout.
	Binary string
	// DataDir is the data directory of an earlier deployment. By default it is an empty one.
	DataDir string
}

// A Deployment is Rootstream, running.
type Deployment struct {
	Processes []*Process
	// NATS is the external server, if the deployment started one.
	NATS *NATS

	t       testing.TB
	options Options
	dir     string
}

// Deploy starts the processes, and ends them with the test. If it fails, their logs are printed.
func Deploy(t testing.TB, o Options) *Deployment {
	t.Helper()
	d := &Deployment{t: t, options: o, dir: cmp.Or(o.DataDir, t.TempDir())}
	if len(o.Processes) == 0 {
		o.Processes = []string{cmp.Or(o.Embedded, "capture,deriver,assembler,writer,control")}
	} else if o.NATS == "" {
		d.NATS = StartNATS(t)
		d.options.NATS = d.NATS.URL()
	}
	t.Cleanup(d.end)
	var starting []func()
	for _, services := range o.Processes {
		starting = append(starting, d.add(services).launch())
	}
	for _, awaitReady := range starting {
		awaitReady()
	}
	return d
}

// For gives the deployment to a subtest, which shares its processes with the others.
func (d *Deployment) For(t testing.TB) *Deployment {
	shared := *d
	shared.t = t
	return &shared
}

// WithClient gives the deployment with another binary to run its commands.
func (d *Deployment) WithClient(binary string) *Deployment {
	other := *d
	other.options.Binary = binary
	return &other
}

// Add starts one more process.
func (d *Deployment) Add(services string) *Process {
	d.t.Helper()
	p := d.add(services)
	p.Start()
	return p
}

func (d *Deployment) add(services string) *Process {
	p := &Process{Services: services, t: d.t, binary: d.options.Binary, env: d.env(), args: []string{
		"serve", "--services", services, "--listen", "127.0.0.1:0", "--log-format", "json",
		"--ack-wait", cmp.Or(d.options.AckWait, 5*time.Second).String(),
	}}
	switch {
	case d.options.NATS != "":
		p.args = append(p.args, "--nats", d.options.NATS)
	case len(d.Processes) > 0:
		p.args = append(p.args, "--nats", d.Processes[0].NATS)
	default:
		p.args = append(p.args, "--nats-listen", "127.0.0.1:0")
	}
	d.Processes = append(d.Processes, p)
	return p
}

func (d *Deployment) env() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ROOTSTREAM_") })
	if os.Getenv("ROOTSTREAM_TEST_SLEEP") != "" {
		inherited = append(inherited, SleepAtOnce)
	}
	return slices.Concat(inherited, []string{
		"ROOTSTREAM_DATA_DIR=" + d.dir, "ROOTSTREAM_TOKEN=" + Token, "ROOTSTREAM_NATS_TOKEN=" + NATSToken, "ROOTSTREAM_SECRET_KEY=" + SecretKey,
		"ROOTSTREAM_NATS_SYNCS=true", // a server in the test's process stops cleanly, and so loses nothing
	}, d.options.Env)
}

func (d *Deployment) end() {
	if d.t.Failed() {
		if control := d.Running("control"); len(control) > 0 {
			d.t.Logf("status:\n%s", d.Try("status").Out)
		}
	}
	for _, p := range d.Processes {
		if p.cmd == nil {
			continue
		}
		if !p.Running() && d.t.Failed() {
			d.t.Logf("%s had ended with %v", p.Services, p.cmd.ProcessState)
		}
		p.Kill()
		log := p.Log()
		if strings.Contains(log, "WARNING: DATA RACE") || strings.Contains(log, "\npanic: ") {
			d.t.Errorf("%s raced or panicked", p.Services)
		}
		if d.t.Failed() {
			d.t.Logf("the log of %s:\n%s", p.Services, log[max(len(log)-12_000, 0):])
		}
	}
}

// DataDir is the processes' data directory.
func (d *Deployment) DataDir() string { return d.dir }

// Running lists the live processes that run a service.
func (d *Deployment) Running(service string) []*Process {
	return slices.DeleteFunc(slices.Clone(d.Processes), func(p *Process) bool {
		return p.cmd == nil || !p.Running() || !slices.Contains(strings.Split(p.Services, ","), service)
	})
}

// URL is the address of REST.
func (d *Deployment) URL() string {
	d.t.Helper()
	control := d.Running("control")
	if len(control) == 0 {
		d.t.Fatal("no control is running")
	}
	return control[0].URL
}

// JetStream connects to the deployment's NATS. The caller closes the connection.
func (d *Deployment) JetStream() jetstream.JetStream {
	d.t.Helper()
	return connect(d.t, cmp.Or(d.options.NATS, d.Processes[0].NATS))
}

func connect(t testing.TB, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.Token(NATSToken), nats.Timeout(time.Minute))
	Must(t, err)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	Must(t, err)
	return js
}

// A Result is what a command printed, and its exit status.
type Result struct {
	Out, Err string
	Status   int
}

// Try runs a client command.
func (d *Deployment) Try(args ...string) Result {
	d.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(binaryOr(d.t, d.options.Binary), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(d.env(), "ROOTSTREAM_URL="+d.URL()), &stdout, &stderr
	dieWithParent(cmd)
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		d.t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a client command that must succeed, and gives its output.
func (d *Deployment) Run(args ...string) string {
	d.t.Helper()
	result := d.Try(args...)
	if result.Status != 0 {
		d.t.Fatalf("rootstream %s: exit status %d\n%s%s", strings.Join(args, " "), result.Status, result.Out, result.Err)
	}
	return result.Out
}

// Call makes a REST request with the first token, and gives the status and the body.
func (d *Deployment) Call(method, path, body string) (int, []byte) {
	d.t.Helper()
	request, err := http.NewRequest(method, d.URL()+path, strings.NewReader(body))
	Must(d.t, err)
	request.Header.Set("Authorization", "Bearer "+Token)
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	Must(d.t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	Must(d.t, err)
	return reply.StatusCode, data
}

// Decode reads JSON into a value of the given type.
func Decode[T any, Text string | []byte](t testing.TB, text Text) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}
