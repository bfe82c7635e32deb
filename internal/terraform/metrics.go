package terraform

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	running   *prometheus.GaugeVec
	durations *prometheus.HistogramVec
}

func newMetrics() metrics {
	return metrics{
		running: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "operations_in_flight", Help: "Creates, updates and destroys that have started and not ended.",
		}, []string{"resource", "action"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "operation_duration_seconds", Help: "How long operations took, waiting for their turn included.",
			Buckets: []float64{.025, .1, .25, 1, 5, 30, 300, 1800},
		}, []string{"resource", "action", "result"}),
	}
}

// begin counts an operation until end is called with its result.
func (m metrics) begin(resource string, a Action) (end func(error)) {
	start, action := time.Now(), strings.ToLower(string(a))
	m.running.WithLabelValues(resource, action).Inc()
	return func(err error) {
		result := "success"
		if err != nil {
			result = "error"
		}
		m.running.WithLabelValues(resource, action).Dec()
		m.durations.WithLabelValues(resource, action, result).Observe(time.Since(start).Seconds())
	}
}

// Collectors are the store's metrics, whose names lack a prefix.
func (s *Store[R]) Collectors() []prometheus.Collector {
	processes := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "plugin_processes", Help: "Running processes of the Terraform provider."},
		func() float64 { return float64(s.pool.Len()) })
	return []prometheus.Collector{processes, s.metrics.running, s.metrics.durations}
}
