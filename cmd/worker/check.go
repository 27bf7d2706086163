package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/worker"
)

func checkCommand(o *options) *cobra.Command {
	var noHandlers bool
	cmd := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Check a configuration file and print what each limit allows; needs no Redis",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := o.load()
			if err != nil {
				return err
			}
			if err := cfg.CheckHandlers(); err != nil && !noHandlers {
				return fmt.Errorf("%s: %w; or pass --no-handlers if the file is for a Go program", o.path, err)
			}
			allowances, err := cfg.Worker.Describe()
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "QUEUE\tLIMIT\tALLOWS")
			for _, a := range allowances {
				fmt.Fprintf(table, "%s\t%s\t%s\n", cmp.Or(a.Queue, "-"), a.Limit, a.Text)
			}
			for _, q := range cfg.Worker.Queues {
				if len(q.Limits) == 0 {
					fmt.Fprintf(table, "%s\t-\tany number: the queue has no limit\n", q.Name)
				}
			}
			if err := printTimetable(table, cfg.Worker); err != nil {
				return err
			}
			fmt.Fprintln(table, "\nThe configuration is valid.")
			return table.Flush()
		},
	}
	cmd.Flags().AddFlagSet(&o.settings)
	cmd.Flags().BoolVar(&noHandlers, "no-handlers", false, "accept queues without a handler, as in a Go program's file")
	return cmd
}

// printTimetable lists the periodic jobs, if there are any, in tab-separated columns.
func printTimetable(table io.Writer, cfg worker.Config) error {
	timetable, err := cfg.Timetable(time.Now())
	if len(timetable) > 0 {
		fmt.Fprintln(table, "\nQUEUE\tPERIODIC\tTYPE\tSCHEDULE\tNEXT")
	}
	for _, u := range timetable {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", u.Queue, u.Name, u.Type, u.Schedule, u.Next.Format(time.RFC3339))
	}
	return err
}
