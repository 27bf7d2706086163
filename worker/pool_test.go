package worker

import (
	"testing"
	"time"
)

func TestALargeFleetAnswersAWakeUpOverASpreadOfTime(t *testing.T) {
	for workers, spread := range map[int64]time.Duration{1: 0, 8: 0, 208: 100 * time.Millisecond} {
		p := &pool{stepSignal: newSignal()}
		p.workers.Store(workers)
		var latest time.Duration
		for range 100 {
			p.nextStep = time.Now().Add(time.Hour)
			p.Wake()
			drawn := p.nextStep
			if p.Wake(); !p.nextStep.Equal(drawn) {
				t.Fatalf("%d workers: a second wake-up moved the step", workers)
			}
			latest = max(latest, time.Until(drawn))
		}
		if latest > spread || latest < spread/2 {
			t.Errorf("%d workers: the latest step comes after %s, want nearly %s", workers, latest, spread)
		}
	}
}
