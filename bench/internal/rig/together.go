package rig

import "golang.org/x/sync/errgroup"

// Together calls f for each number below n, from so many goroutines.
func Together(n, callers int, f func(i int) error) error {
	var group errgroup.Group
	for caller := range min(callers, n) {
		group.Go(func() (err error) {
			for i := caller; i < n && err == nil; i += callers {
				err = f(i)
			}
			return err
		})
	}
	return group.Wait()
}
