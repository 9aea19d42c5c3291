package tds_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rootstream/rootstream/integration/standin/tds"
)

// FreeTDS shares no code with go-mssqldb, so it is a second reading of the protocol.
func TestFreeTDS(t *testing.T) {
	if _, err := exec.LookPath("tsql"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs tsql (Debian: freetds-bin)")
	}
	server := listen(t, tds.Config{Handler: script{batch: func(_ context.Context, text string, w tds.Response) error {
		if !strings.HasPrefix(text, "show") {
			return nil
		}
		var columns []tds.Column
		var row []any
		for _, c := range []tds.Typed{
			{Type: plain(tds.Int), Value: int64(-7)},
			{Type: scaled(tds.Decimal, 20, 2), Value: "-12.5"},
			{Type: plain(tds.Money), Value: "3.25"},
			{Type: sized(tds.VarChar, 9), Value: "€œ"},
			{Type: sized(tds.NVarChar, tds.Max), Value: "日本"},
			{Type: plain(tds.NText), Value: "old"},
			{Type: plain(tds.XML), Value: "<a/>"},
			{Type: sized(tds.Binary, 2), Value: []byte{0xAB}},
			{Type: plain(tds.HierarchyID), Value: []byte{0x58}}, // tsql reads it but prints nothing
			{Type: plain(tds.UniqueIdentifier), Value: guid},
			{Type: plain(tds.Variant), Value: tds.Typed{Type: sized(tds.VarChar, 3), Value: "any"}},
			{Type: plain(tds.Date)},
		} {
			columns, row = append(columns, tds.Column{Name: "c", Type: c.Type, Nullable: c.Value == nil}), append(row, c.Value)
		}
		if err := errors.Join(w.Columns(columns), w.Row(row)); err != nil {
			return err
		}
		w.DoneCount(1)
		w.Info(&tds.Error{Message: "a notice"})
		return &tds.Error{Number: 208, Message: "Invalid object name 'x'."}
	}}})
	host, port, err := net.SplitHostPort(server.Addr())
	must(t, err)

	for _, encryption := range []string{"off", "request", "require"} {
		t.Run(encryption, func(t *testing.T) {
			settings := filepath.Join(t.TempDir(), "freetds.conf")
			must(t, os.WriteFile(settings, fmt.Appendf(nil,
				"[standin]\nhost = %s\nport = %s\ntds version = 7.4\nclient charset = UTF-8\nencryption = %s\n",
				host, port, encryption), 0o600))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			tsql := exec.CommandContext(ctx, "tsql", "-I", settings, "-S", "standin", "-U", user, "-P", password, "-D", "shop")
			tsql.Stdin = strings.NewReader("show all\ngo\nexit\n")
			out, err := tsql.CombinedOutput()
			for _, want := range []string{
				"-7\t-12.50\t3.2500\t€œ\t日本\told\t<a/>\tab00\t" + guid + "\tany\tNULL",
				"(1 row affected)", "a notice", "Msg 208 (severity 16, state 1)",
			} {
				if err != nil || !strings.Contains(string(out), want) {
					t.Fatalf("want %q, got %v:\n%s", want, err, out)
				}
			}
		})
	}
}
