package mongodb_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rootstream/rootstream/integration/mongotest"
	"github.com/rootstream/rootstream/integration/rig"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/target"
)

// selfSigned writes a certificate for 127.0.0.1 to one file, and the same with its key to another.
func selfSigned(t *testing.T) (certificateFile, keyFile string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "tests"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	certificateFile, keyFile = filepath.Join(t.TempDir(), "the ca.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(certificateFile, certificate, 0o600))
	must(t, os.WriteFile(keyFile, slices.Concat(certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))
	return certificateFile, keyFile
}

func TestAStandaloneServer(t *testing.T) {
	caFile, keyFile := selfSigned(t)
	server := mongotest.Private(t, mongotest.Options{Standalone: true, Arguments: []string{
		"--tlsMode", "allowTLS", "--tlsCertificateKeyFile", keyFile, "--tlsCAFile", caFile, "--tlsAllowConnectionsWithoutCertificates",
	}})
	t.Run("a unique index", func(t *testing.T) { withoutTransactions(t, placeOn(t, server)) })
	t.Run("TLS", func(t *testing.T) {
		url := placeOn(t, server).url()
		must(t, open(t, model.Target{URL: url, CAFile: caFile}).Ping(t.Context()))
		untrusting := open(t, model.Target{URL: url + "&tls=true&serverSelectionTimeoutMS=300"})
		rig.Until(t, "the certificate is refused", func() bool {
			err := untrusting.Ping(t.Context())
			if err == nil {
				t.Fatal("a certificate of an unknown authority was accepted")
			}
			return strings.Contains(err.Error(), "unknown authority")
		})
	})
}

func TestAReplicaSetThatIsCreatedAnewIsReachedAndNoticed(t *testing.T) {
	p := placeOn(t, mongotest.Private(t, mongotest.Options{}))
	// Without directConnection the driver keeps track of elections.
	url := strings.Replace(p.url(), "directConnection=true", "replicaSet=tests", 1)
	positioner := p.prepared().Destination.(target.Positioner)
	var before target.Position
	rig.Until(t, "there have been several elections", func() bool {
		admin := p.server.Client.Database("admin")
		// Each of these fails while the one before it is still under way.
		_ = admin.RunCommand(t.Context(), bson.D{{Key: "replSetStepDown", Value: 1}, {Key: "force", Value: true}}).Err()
		_ = admin.RunCommand(t.Context(), bson.M{"replSetFreeze": 0}).Err()
		rig.Until(t, "there is a primary", func() bool {
			before, _ = positioner.Position(t.Context())
			return before.History != ""
		})
		return before.Offset >= 5
	})
	following, err := open(t, model.Target{URL: url + "&serverSelectionTimeoutMS=500"}).Open(t.Context(), p.spec)
	must(t, err)
	var now target.Position
	reach := func() bool {
		now, _ = following.(target.Positioner).Position(t.Context())
		return now.History != ""
	}
	rig.Until(t, "the old replica set is reached", reach)

	must(t, p.server.Recreate())
	rig.Until(t, "the new replica set is reached", reach)
	if !now.Undoes(before) {
		t.Errorf("%+v shows no loss since %+v", now, before)
	}
}
