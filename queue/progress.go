package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/store"
)

// ErrRunOver means that the run has ended, or that a later one has the job.
var ErrRunOver = errors.New("the run is over")

// SetProgress stores how far a run has got, from outside its handler. token is the
// run's [Meta.Token], which keeps an earlier run from writing over a later one.
func (c *Client) SetProgress(ctx context.Context, queue, id string, token int64, progress Progress) error {
	q, err := c.handle(queue)
	if err != nil {
		return err
	}
	if len(progress.Note) > MaxHeaders {
		return fmt.Errorf("%w: note: it has %d bytes, and the limit is 64 KiB: shorten it", ErrTooLarge, len(progress.Note))
	}
	switch err := q.SetProgressOf(ctx, id, token, store.Progress(progress)); {
	case errors.Is(err, store.ErrNotOwner):
		return fmt.Errorf("%w: job %q is not in run %d: stop working on it", ErrRunOver, id, token)
	case err != nil:
		return redisError(queue, err)
	}
	return nil
}
