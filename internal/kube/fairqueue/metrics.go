package fairqueue

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Metrics describe the passes. controller-runtime's own metrics measure only the hand-over to
// a lane.
type Metrics struct {
	pending  *prometheus.GaugeVec
	duration *prometheus.HistogramVec
}

// NewMetrics returns metrics whose names lack a prefix.
func NewMetrics() *Metrics {
	return &Metrics{
		pending: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "passes_pending", Help: "Passes that run or wait for their turn."}, []string{"controller"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "pass_duration_seconds", Help: "How long passes took.", Buckets: prometheus.ExponentialBuckets(0.005, 4, 8),
		}, []string{"controller", "result"}),
	}
}

// Collectors are what to register.
func (m *Metrics) Collectors() []prometheus.Collector {
	return []prometheus.Collector{m.pending, m.duration}
}

func (m *Metrics) observe(controller string, took time.Duration, err error) {
	result := "success"
	if err != nil {
		result = "error"
	}
	m.duration.WithLabelValues(controller, result).Observe(took.Seconds())
}
