package pg_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDialAcceptsLibpqParameters(t *testing.T) {
	t.Parallel()
	database := pgtest.Database(t)
	conn, err := pg.Dial(t.Context(), database+"&keepalives=1&keepalives_idle=30&keepalives_interval=5"+
		"&keepalives_count=3&tcp_user_timeout=9000"+
		"&gssencmode=prefer&gsslib=gssapi&gssdelegation=0&sslcompression=0"+
		"&ssl_min_protocol_version=TLSv1.2&ssl_max_protocol_version=TLSv1.3"+
		"&load_balance_hosts=random&replication=false&oauth_client_id=x&fallback_application_name=nightly", "test")
	requireNoError(t, err)
	defer func() { requireNoError(t, conn.Close(t.Context())) }()
	if name := conn.PgConn().ParameterStatus("application_name"); name != "nightly" {
		t.Errorf("application_name is %q, expected nightly", name)
	}
	for _, parameter := range []string{"gssencmode=require", "ssl_min_protocol_version=SSLv3", "keepalives_idle=soon",
		"replication=database"} {
		name, _, _ := strings.Cut(parameter, "=")
		if _, err := pg.Dial(t.Context(), database+"&"+parameter, "test"); !errors.Is(err, fault.ErrUsage) ||
			!strings.Contains(err.Error(), name) {
			t.Errorf("%s gives %v, expected a usage error that names it", parameter, err)
		}
	}
	if conn.PgConn().Conn().RemoteAddr().Network() == "unix" {
		if _, err := pg.Dial(t.Context(), database+"&requirepeer=someone_else", "test"); err == nil ||
			!strings.Contains(err.Error(), "requirepeer") {
			t.Errorf("requirepeer gives %v, expected a refusal", err)
		}
	}
}

const handshakeDone = "the handshake succeeded"

// serveTLS12 returns the port of a listener that completes a TLS 1.2 handshake and then sends the error handshakeDone.
func serveTLS12(t *testing.T, certificate tls.Certificate) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, listener.Close()) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			// The client reports any failure here.
			_, _ = io.ReadFull(conn, make([]byte, 8))
			_, _ = conn.Write([]byte("S"))
			secured := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}, MaxVersion: tls.VersionTLS12})
			backend := pgproto3.NewBackend(secured, secured)
			if _, err := backend.ReceiveStartupMessage(); err == nil {
				backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28000", Message: handshakeDone})
				_ = backend.Flush()
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestDialEnforcesTLSParameters(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	requireNoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(7), DNSNames: []string{"warehouse.test"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	requireNoError(t, err)
	certificate, err := x509.ParseCertificate(encoded)
	requireNoError(t, err)
	writePEM := func(name, blockType string, content []byte) string {
		path := filepath.Join(t.TempDir(), name)
		requireNoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: content}), 0o600))
		return path
	}
	writeRevocationList := func(serial int64, validity time.Duration) string {
		list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
			Number: big.NewInt(1), NextUpdate: time.Now().Add(validity),
			RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(serial), RevocationTime: time.Now()}},
		}, certificate, key)
		requireNoError(t, err)
		return writePEM("0a1b2c3d.r0", "X509 CRL", list)
	}
	address := fmt.Sprintf("hostaddr=127.0.0.1 port=%d ", serveTLS12(t, tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key}))
	verified := "host=warehouse.test sslmode=verify-full sslrootcert=" + writePEM("root.crt", "CERTIFICATE", encoded)
	for parameters, expected := range map[string]string{
		verified + " tcp_user_timeout=5000":                                        handshakeDone,
		"host=" + t.TempDir() + " sslmode=disable requiressl=1":                    handshakeDone,
		verified + " host=other.test":                                              "not other.test",
		verified + " ssl_min_protocol_version=TLSv1.3":                             "protocol version",
		verified + " sslcrl=" + writeRevocationList(8, time.Hour):                  handshakeDone,
		verified + " sslcrl=" + writeRevocationList(8, -time.Hour):                 "no current revocation list",
		verified + " sslcrl=" + writeRevocationList(7, time.Hour):                  "is revoked",
		verified + " sslcrldir=" + filepath.Dir(writeRevocationList(7, time.Hour)): "is revoked",
	} {
		if _, err := pg.Dial(t.Context(), address+parameters, "test"); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s gives %v, expected %q", parameters, err, expected)
		}
	}
}
