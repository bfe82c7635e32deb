package cloud

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// longestAnswer is far more than any token needs.
const longestAnswer = 1 << 20

// exchange mints a token, and words any failure itself. The SDKs' errors quote
// whole answers, which hold request IDs and times, and may repeat a secret.
func exchange(ctx context.Context, transport http.RoundTripper, from issuer) (token, error) {
	w := &witness{ctx: ctx, next: transport, advice: from.advice()}
	t, err := from.mint(ctx, &http.Client{Transport: w})
	if err == nil && t.text != "" && !t.expires.IsZero() {
		if !time.Now().Before(t.expires) {
			return token{}, fault.AuthenticationFailed.Errorf("what it gave has expired already; check the clock of the provider's node")
		}
		return t, nil
	}
	if seen := w.failure(); seen != nil {
		return token{}, seen
	}
	if ours, ok := errors.AsType[*fault.Error](err); ok {
		return token{}, ours
	}
	return token{}, fault.AuthenticationFailed.Errorf("the pod's credentials or the answer to them cannot be read; %s", w.advice)
}

// A witness carries the requests for one token, and keeps the first failure.
// That ends the exchange, so no SDK retries by itself or follows a redirect.
type witness struct {
	ctx    context.Context //nolint:containedctx // Google's SDK makes some requests without one.
	next   http.RoundTripper
	advice string

	mu  sync.Mutex
	err error
}

func (w *witness) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (w *witness) RoundTrip(req *http.Request) (rsp *http.Response, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		rsp, w.err = w.send(req.WithContext(w.ctx))
	}
	return rsp, w.err
}

func (w *witness) send(req *http.Request) (*http.Response, error) {
	host := req.URL.Host
	rsp, err := w.next.RoundTrip(req)
	if err != nil {
		return nil, unreachable(host, err)
	}
	defer rsp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(rsp.Body, longestAnswer))
	switch {
	case err != nil:
		return nil, unreachable(host, err)
	case rsp.StatusCode >= http.StatusInternalServerError || rsp.StatusCode == http.StatusTooManyRequests:
		return nil, fault.ServerUnreachable.Errorf("%s answered %s; if that lasts, check the cloud's status and quotas", host, verdict(rsp.StatusCode, body))
	case rsp.StatusCode >= http.StatusMultipleChoices:
		return nil, fault.AuthenticationFailed.Errorf("%s answered %s; %s", host, verdict(rsp.StatusCode, body), w.advice)
	}
	answer := *rsp
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return &answer, nil
}

// errorCodes find the name of an error: Entra's, that of AWS's STS, and those in JSON.
var errorCodes = []*regexp.Regexp{
	regexp.MustCompile(`\b(AADSTS\d{4,8})\b`),
	regexp.MustCompile(`<Code>([A-Za-z]{1,40})</Code>`),
	regexp.MustCompile(`"(?:error|status|code)"\s*:\s*"([A-Za-z_]{1,40})"`),
}

// verdict is all of an answer that is safe to repeat, as in "403 AccessDenied".
func verdict(status int, body []byte) string {
	for _, code := range errorCodes {
		if m := code.FindSubmatch(body); m != nil {
			return strconv.Itoa(status) + " " + string(m[1])
		}
	}
	return strconv.Itoa(status)
}

// unreachable leaves out the error's own text, as its ports and addresses change with each attempt.
func unreachable(host string, err error) error {
	var (
		lookup      *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)
	cause := "cannot be reached"
	switch {
	case errors.As(err, &certificate):
		return fault.ServerUnreachable.Errorf("%s has a certificate that is not trusted; check the CA certificates of the provider's pod", host)
	case errors.As(err, &lookup):
		cause = "cannot be looked up"
	case errors.As(err, &network) && network.Timeout():
		cause = "did not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		cause = "refused the connection"
	}
	return fault.ServerUnreachable.Errorf("%s %s; check the network policies and proxy settings of the provider's pod", host, cause)
}
