"""What all experiments share: flags, run folder, train loop, runner, statistics, reports."""
