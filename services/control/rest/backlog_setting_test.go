package rest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/control/pipelinefile"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/rootstream/connectors"
)

func TestMaxBacklogBytesIsSavedShownAndExported(t *testing.T) {
	s := newShop(newAPI(t))
	stored := func() int64 { return s.env.Mirror.Pipelines()[0].Source.MaxBacklogBytes }
	file := func(size string) string {
		return with(s.yaml(customersEntity), "pollInterval", "maxBacklogBytes: "+size+", pollInterval")
	}
	s.apply("", file("500 mb"))
	equal(s.testAPI, "the stored size", stored(), 500e6)
	exported := call[api.FileText](s.testAPI, "GET "+shopPath+"/file/text", nil)
	equal(s.testAPI, "the export has it", strings.Contains(exported.Text, "maxBacklogBytes: 500MB\n"), true)
	issues := pipelinefile.Parse([]byte(file("63KiB")), pipelinefile.Variables{}, connectors.All).Issues
	equal(s.testAPI, "a size that is too small", issues[0].Message, "source.maxBacklogBytes must be a size from 64KiB to 1PiB")

	source := object{"type": "sqlite", "url": s.path, "maxBacklogBytes": 2 << 20}
	s.do("POST /pipeline-files/apply", object{"pipeline": "shop", "source": source, "target": object{"type": "nats-kv"}})
	equal(s.testAPI, "a number in a file", stored(), 2<<20)
	source["maxBacklogBytes"] = "1,5GB"
	s.refused(http.StatusBadRequest, model.InvalidDefinition, "POST /pipeline-files/apply",
		object{"pipeline": "shop", "source": source, "target": object{"type": "nats-kv"}})

	const save = "PUT " + shopPath + "/agents/source/config/credentials"
	for _, size := range []any{"64 KiB", 65536} {
		equal(s.testAPI, "the answer", call[api.SavedAgent](s.testAPI, save, object{"maxBacklogBytes": size}).MaxBacklogBytes, "64KiB")
		equal(s.testAPI, "the stored size", stored(), 65536)
	}
	for _, size := range []any{"lots", -1, 65535} {
		s.refused(http.StatusBadRequest, model.InvalidDefinition, save, object{"maxBacklogBytes": size})
	}
}
