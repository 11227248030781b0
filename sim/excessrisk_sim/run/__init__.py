"""Running a study: its experiments, its workers and its results folder."""
