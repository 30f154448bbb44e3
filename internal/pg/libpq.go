package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// libpqVariables maps each libpq parameter that pgx would send to the server as a setting to its environment variable, if it has one.
// Those that no code here reads only apply to GSSAPI, OAuth, SCRAM pass-through or TLS compression. Starload negotiates none of
// these, so a server that demands one refuses the connection.
var libpqVariables = map[string]string{
	"hostaddr": "PGHOSTADDR", "load_balance_hosts": "PGLOADBALANCEHOSTS", "fallback_application_name": "", "replication": "",
	"keepalives": "", "keepalives_idle": "", "keepalives_interval": "", "keepalives_count": "", "tcp_user_timeout": "",
	"requirepeer": "PGREQUIREPEER", "requiressl": "PGREQUIRESSL", "sslcrl": "PGSSLCRL", "sslcrldir": "PGSSLCRLDIR", "sslkeylogfile": "",
	"ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION", "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION", "sslcompression": "",
	"gssencmode": "PGGSSENCMODE", "gsslib": "", "gssdelegation": "", "scram_client_key": "", "scram_server_key": "",
	"oauth_issuer": "", "oauth_client_id": "", "oauth_client_secret": "", "oauth_scope": "",
}

// libpqParameters holds the values of the parameters in libpqVariables. An unset one is "".
type libpqParameters map[string]string

// errInvalidConnString quotes nothing, as pgx cannot find the password in a string that it cannot parse.
var errInvalidConnString = errors.New(`the database setting is not a valid connection string ` +
	`(it is not shown, as it may hold a password); ` +
	`write "postgres://user:password@host:5432/name", with special characters percent-encoded, ` +
	`or "host=... dbname=...", and check its options`)

// parseConnString is pgxpool.ParseConfig with the libpq parameters that pgx lacks.
func parseConnString(connString string) (*pgxpool.Config, error) {
	settings, parameters, err := extractLibpqParameters(connString)
	if err != nil {
		return nil, err
	}
	// pgx derives its TLS settings from host and sslmode while it parses, so a change to either needs a second pass.
	if network, _ := pgconn.NetworkAddress(settings.ConnConfig.Host, 0); network == "unix" && parameters["hostaddr"] != "" {
		connString = appendParameter(connString, "host", parameters["hostaddr"])
		if settings, parameters, err = extractLibpqParameters(connString); err != nil {
			return nil, err
		}
	}
	if parameters["requiressl"] == "1" && allowsPlaintext(&settings.ConnConfig.Config) {
		if settings, parameters, err = extractLibpqParameters(appendParameter(connString, "sslmode", "require")); err != nil {
			return nil, err
		}
	}
	c := &settings.ConnConfig.Config
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], parameters["fallback_application_name"])
	steps := []func(*pgconn.Config) error{
		parameters.checkSupported, parameters.applyHosts, parameters.applySocket, parameters.applyTLS,
	}
	for _, apply := range steps {
		if err := apply(c); err != nil {
			return nil, fmt.Errorf("the database setting: %w", err)
		}
	}
	return settings, nil
}

func extractLibpqParameters(connString string) (*pgxpool.Config, libpqParameters, error) {
	settings, err := pgxpool.ParseConfig(connString)
	if err != nil {
		return nil, nil, errInvalidConnString
	}
	parameters := libpqParameters{}
	for name, variable := range libpqVariables {
		value, isSet := settings.ConnConfig.RuntimeParams[name]
		if !isSet && variable != "" {
			value = os.Getenv(variable)
		}
		parameters[name] = value
		delete(settings.ConnConfig.RuntimeParams, name)
	}
	return settings, parameters, nil
}

// appendParameter overrides a parameter in a connection string of either form. value has no quote or backslash.
func appendParameter(connString, name, value string) string {
	switch {
	case !strings.HasPrefix(connString, "postgres://") && !strings.HasPrefix(connString, "postgresql://"):
		return connString + " " + name + "='" + value + "'"
	case strings.Contains(connString, "?"):
		return strings.TrimSuffix(connString, "&") + "&" + name + "=" + url.QueryEscape(value)
	default:
		return connString + "?" + name + "=" + url.QueryEscape(value)
	}
}

// listAttempts returns every combination of host and TLS settings that c tries, in order.
func listAttempts(c *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...)
}

func allowsPlaintext(c *pgconn.Config) bool {
	return slices.ContainsFunc(listAttempts(c), func(attempt *pgconn.FallbackConfig) bool {
		network, _ := pgconn.NetworkAddress(attempt.Host, attempt.Port)
		return network != "unix" && attempt.TLSConfig == nil
	})
}

func (p libpqParameters) checkSupported(*pgconn.Config) error {
	switch mode := p["gssencmode"]; {
	case mode == "require":
		return errors.New("gssencmode is require, but Starload has no GSSAPI encryption; " +
			"use TLS instead, with gssencmode=disable and sslmode=verify-full")
	case !slices.Contains([]string{"", "disable", "prefer"}, mode):
		return fmt.Errorf("gssencmode is %q; expected disable or prefer", mode)
	case !slices.Contains([]string{"", "0", "false", "off", "no"}, strings.ToLower(p["replication"])):
		return errors.New("a replication connection cannot load tables; remove the parameter replication")
	default:
		return nil
	}
}

// applyHosts implements hostaddr and load_balance_hosts.
func (p libpqParameters) applyHosts(c *pgconn.Config) error {
	var hosts [][]*pgconn.FallbackConfig
	for _, attempt := range listAttempts(c) {
		if last := len(hosts) - 1; last >= 0 && hosts[last][0].Host == attempt.Host && hosts[last][0].Port == attempt.Port {
			hosts[last] = append(hosts[last], attempt)
		} else {
			hosts = append(hosts, []*pgconn.FallbackConfig{attempt})
		}
	}
	if p["hostaddr"] != "" {
		if err := pinAddresses(c, hosts, strings.Split(p["hostaddr"], ",")); err != nil {
			return err
		}
	}
	switch mode := p["load_balance_hosts"]; mode {
	case "", "disable":
	case "random":
		rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	default:
		return fmt.Errorf("load_balance_hosts is %q; expected disable or random", mode)
	}
	attempts := slices.Concat(hosts...)
	c.Host, c.Port, c.TLSConfig, c.Fallbacks = attempts[0].Host, attempts[0].Port, attempts[0].TLSConfig, attempts[1:]
	return nil
}

// pinAddresses makes c connect to addresses[i] for hosts[i], whose name still serves to verify the certificate.
func pinAddresses(c *pgconn.Config, hosts [][]*pgconn.FallbackConfig, addresses []string) error {
	if len(addresses) != len(hosts) {
		return fmt.Errorf("hostaddr lists %d addresses for %d hosts; list one for each", len(addresses), len(hosts))
	}
	pinned := map[string][]string{}
	for i, address := range addresses {
		if address == "" {
			continue
		}
		if _, err := netip.ParseAddr(address); err != nil {
			return fmt.Errorf("hostaddr is %q; expected a numeric IP address", address)
		}
		pinned[hosts[i][0].Host] = append(pinned[hosts[i][0].Host], address)
	}
	resolve := c.LookupFunc
	c.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if addresses := pinned[host]; addresses != nil {
			return addresses, nil
		}
		return resolve(ctx, host)
	}
	return nil
}

// applySocket implements the keepalive parameters, tcp_user_timeout and requirepeer.
func (p libpqParameters) applySocket(c *pgconn.Config) error {
	numbers := map[string]int{"keepalives": 1}
	for _, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"} {
		if p[name] == "" {
			continue
		}
		number, err := strconv.Atoi(strings.TrimSpace(p[name]))
		if err != nil {
			return fmt.Errorf("%s is %q; expected an integer", name, p[name])
		}
		numbers[name] = number
	}
	dialer := &net.Dialer{Timeout: c.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: numbers["keepalives"] != 0, Count: numbers["keepalives_count"],
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
	}}
	c.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if socket, isTCP := conn.(*net.TCPConn); isTCP && numbers["tcp_user_timeout"] > 0 {
			err = setUserTimeout(socket, numbers["tcp_user_timeout"])
		}
		if socket, isUnix := conn.(*net.UnixConn); isUnix && p["requirepeer"] != "" {
			err = checkPeerUser(socket, p["requirepeer"])
		}
		if err != nil && conn != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return conn, err
	}
	return nil
}
