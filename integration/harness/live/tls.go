package live

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// TLS is a certificate for 127.0.0.1 that a test has made and signed itself. The
// gateway and the providers both serve it, and nothing else is trusted.
type TLS struct {
	// HTTP2 is a client that speaks only HTTP/2. The world's own Client speaks HTTP/1.1.
	HTTP2 *http.Client

	// Trust is the line by which a provider's block trusts the certificate.
	Trust string

	certificate tls.Certificate
}

// UseTLS makes the gateway's site HTTPS. Call it before the first load.
func (c *Caddy) UseTLS() *TLS {
	c.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.Must(err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	c.Must(err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	c.Must(err)

	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})
	dir := filepath.Dir(c.Config.Log)
	c.Config.CertificateFile = filepath.Join(dir, "certificate.pem")
	c.Config.KeyFile = filepath.Join(dir, "key.pem")
	c.Must(os.WriteFile(c.Config.CertificateFile, certificatePEM, 0o600))
	c.Must(os.WriteFile(c.Config.KeyFile, keyPEM, 0o600))
	c.URL = "https://" + c.Config.Address

	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificatePEM)
	http1 := c.Client.Transport.(*http.Transport)
	http1.TLSClientConfig = &tls.Config{RootCAs: trusted}
	http2 := &http.Transport{
		TLSClientConfig:    &tls.Config{RootCAs: trusted},
		Protocols:          new(http.Protocols),
		DisableCompression: true,
	}
	http2.Protocols.SetHTTP2(true)
	c.http2 = http2

	return &TLS{
		HTTP2:       &http.Client{Transport: http2, Timeout: c.Client.Timeout},
		Trust:       fmt.Sprintf("transport http {; tls_trust_pool file %q; }", c.Config.CertificateFile),
		certificate: tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key},
	}
}

// Connect opens a connection on which a test can write HTTP/1 by hand. It has TLS if
// the address is the site's, and the site is HTTPS.
func (c *Caddy) Connect(address string) (net.Conn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil || address != c.Config.Address || c.Config.CertificateFile == "" {
		return conn, err
	}
	trusted := c.Client.Transport.(*http.Transport).TLSClientConfig.RootCAs
	return tls.Client(conn, &tls.Config{RootCAs: trusted, ServerName: "127.0.0.1"}), nil
}

// Serve serves the handler at an address, in HTTP/2 and HTTP/1.1, until the server is closed.
func (t *TLS) Serve(address string, handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:   handler,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{t.certificate}},
		ErrorLog:  log.New(io.Discard, "", 0), // It would report each cancelled handshake.
	}
	go func() { _ = server.ServeTLS(listener, "", "") }() // It always ends with an error.
	return server, nil
}
