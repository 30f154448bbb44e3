package pg

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var tlsVersions = map[string]uint16{
	"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// applyTLS implements the protocol version limits, certificate revocation lists and sslkeylogfile.
func (p libpqParameters) applyTLS(c *pgconn.Config) error {
	var limits [2]uint16
	for i, name := range []string{"ssl_min_protocol_version", "ssl_max_protocol_version"} {
		version, known := tlsVersions[strings.ToLower(p[name])]
		if !known {
			return fmt.Errorf("%s is %q; expected TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3", name, p[name])
		}
		limits[i] = version
	}
	minVersion, maxVersion := cmp.Or(limits[0], tls.VersionTLS12), limits[1]
	if maxVersion != 0 && minVersion > maxVersion {
		return fmt.Errorf("ssl_max_protocol_version is below ssl_min_protocol_version, which is %s", tls.VersionName(minVersion))
	}
	for _, attempt := range listAttempts(c) {
		settings := attempt.TLSConfig
		if settings == nil {
			continue
		}
		settings.MinVersion, settings.MaxVersion = minVersion, maxVersion
		if path := p["sslkeylogfile"]; path != "" {
			settings.KeyLogWriter = keyLogFile(path)
		}
		// As in libpq, revocation lists apply only where the server's certificate is verified.
		if settings.InsecureSkipVerify && settings.VerifyPeerCertificate == nil && settings.RootCAs == nil {
			continue
		}
		lists, err := p.readRevocationLists()
		if err != nil {
			return err
		}
		if len(lists) > 0 {
			settings.VerifyConnection = func(state tls.ConnectionState) error {
				return checkRevocation(state.PeerCertificates, settings.RootCAs, lists)
			}
		}
	}
	return nil
}

// keyLogFile is the path of a file that TLS secrets are appended to.
type keyLogFile string

func (path keyLogFile) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	written, err := file.Write(line)
	return written, errors.Join(err, file.Close())
}

// readRevocationLists reads sslcrl and sslcrldir, or ~/.postgresql/root.crl if neither is set. As in libpq, a missing file is ignored.
func (p libpqParameters) readRevocationLists() ([]*x509.RevocationList, error) {
	paths := []string{p["sslcrl"]}
	if directory := p["sslcrldir"]; directory != "" {
		// These are the names that openssl rehash gives.
		hashed, err := filepath.Glob(filepath.Join(directory, "*.r[0-9]*"))
		if err != nil {
			return nil, fmt.Errorf("sslcrldir: %w", err)
		}
		paths = append(paths, hashed...)
	} else if home, err := os.UserHomeDir(); err == nil && p["sslcrl"] == "" {
		paths = []string{filepath.Join(home, ".postgresql", "root.crl")}
	}
	var lists []*x509.RevocationList
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the certificate revocation list: %w", err)
		}
		block, rest := pem.Decode(content)
		if block == nil {
			return nil, fmt.Errorf("the certificate revocation list %s is not in PEM format", path)
		}
		for ; block != nil; block, rest = pem.Decode(rest) {
			list, err := x509.ParseRevocationList(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("the certificate revocation list %s: %w", path, err)
			}
			lists = append(lists, list)
		}
	}
	return lists, nil
}

// checkRevocation requires a current list from the issuer of each certificate in the server's chain, and that none revokes it.
func checkRevocation(presented []*x509.Certificate, roots *x509.CertPool, lists []*x509.RevocationList) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range presented[1:] {
		options.Intermediates.AddCert(certificate)
	}
	chains, err := presented[0].Verify(options)
	if err != nil {
		return err
	}
	chain := chains[0]
	for i, certificate := range chain {
		issuer := chain[min(i+1, len(chain)-1)]
		isCovered := false
		for _, list := range lists {
			if list.CheckSignatureFrom(issuer) != nil {
				continue
			}
			isCovered = isCovered || list.NextUpdate.IsZero() || time.Now().Before(list.NextUpdate)
			if slices.ContainsFunc(list.RevokedCertificateEntries, func(entry x509.RevocationListEntry) bool {
				return entry.SerialNumber.Cmp(certificate.SerialNumber) == 0
			}) {
				return fmt.Errorf("the certificate of %q is revoked", certificate.Subject)
			}
		}
		if !isCovered {
			return fmt.Errorf("sslcrl and sslcrldir have no current revocation list from %q", issuer.Subject)
		}
	}
	return nil
}
