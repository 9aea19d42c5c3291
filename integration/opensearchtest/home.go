package opensearchtest

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
)

const settings = `discovery.type: single-node
network.host: 127.0.0.1
transport.port: 0
cluster.routing.allocation.disk.threshold_enabled: false
`

const logging = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%p][%c{1.}] %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
`

// makeHome gives the server a home of its own, with only the modules that the tests use. Each further one slows the start.
func (s *Server) makeHome() error {
	var errs []error
	for _, folder := range []string{"bin", "config", "data", "extensions", "logs", "modules", "plugins", "tmp"} {
		errs = append(errs, os.Mkdir(filepath.Join(s.dir, folder), 0o700))
	}
	for _, module := range []string{"mapper-extras", "transport-netty4"} {
		errs = append(errs, os.CopyFS(filepath.Join(s.dir, "modules", module), os.DirFS(filepath.Join(s.installed, "modules", module))))
	}
	return errors.Join(append(errs,
		os.Symlink(filepath.Join(s.installed, "lib"), filepath.Join(s.dir, "lib")),
		os.WriteFile(filepath.Join(s.dir, "config", "opensearch.yml"), []byte(settings), 0o600),
		os.WriteFile(filepath.Join(s.dir, "config", "log4j2.properties"), []byte(logging), 0o600),
	)...)
}

// java finds the runtime that came with the server, in conda-forge's package or the vendor's archive.
func (s *Server) java() string {
	for _, home := range []string{"../../lib/jvm", "jdk"} {
		program := filepath.Join(s.installed, home, "bin", "java")
		if _, err := os.Stat(program); err == nil {
			return program
		}
	}
	return "java"
}

// arguments are those that the server's own script would pass. The script starts three other Java programs first.
func (s *Server) arguments() []string {
	tuning := []string{"-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
	if s.options.Measured {
		tuning = []string{"-Xms2g", "-Xmx2g", "-XX:+UseG1GC"}
	}
	return append(tuning,
		"-XX:-UsePerfData", "-javaagent:"+filepath.Join(s.installed, "agent", "opensearch-agent.jar"),
		"-Djava.io.tmpdir="+filepath.Join(s.dir, "tmp"), "-Djava.locale.providers=SPI,CLDR", "-Dlog4j2.disable.jmx=true",
		"-Dio.netty.noUnsafe=true", "-Dio.netty.noKeySetOptimization=true",
		"-Dopensearch.path.home="+s.dir, "-Dopensearch.path.conf="+filepath.Join(s.dir, "config"), "-Dopensearch.distribution.type=tar",
		"-cp", filepath.Join(s.installed, "lib", "*"), "org.opensearch.bootstrap.OpenSearch", "-Ehttp.port="+strconv.Itoa(s.port),
	)
}

// ready reads the log first, since something else might answer on the port until the server has it.
func (s *Server) ready(logFile string) bool {
	log, _ := os.ReadFile(logFile)
	if !bytes.Contains(log, []byte("indices into cluster_state")) || !bytes.Contains(log, []byte("] started")) {
		return false
	}
	status, _, err := s.Try(http.MethodGet, "/_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=1s", "")
	return err == nil && status == http.StatusOK
}
