# Override any of these with --params name=value, or in conf/local/parameters.yml.
# docs/parameters.md lists them all.

# Each is a path, a URL such as s3://bucket/events/, or catalog:NAME. With none, a pipeline runs on simulated data.
clicks: null
ratings: null
items: null

# The service's journal, whose rows then follow those of clicks or ratings: a SQLite file or a postgresql:// URL.
journal: null

# Column names, and how to read the file, where that cannot be recognised.
columns: {}
reading: {}

protocol: default # or last_item, diginetica, yoochoose, yoochoose1_64
recipe: default # or paper
epochs: null # the recipe's
seed: 0
out: data

# A baseline for the piagnn or larc pipeline to train in place of its own model, such as narm or ease.
model: null

# The models that a comparison pipeline runs, such as pop+narm+piagnn.
models: null

# What piagnn_update continues from. By default, the model under `out`.
saved_model: null

# The time budget of piagnn_tune.
tune_minutes: 30

# For piagnn_backtest: its periods and days, and a table of the lists that you show today.
backtest: {}
shown_lists: null

# Names in MLflow: experiment, run_name and model_name.
mlflow: {}

# How a click log is cleaned and split.
sessions: {}

# Settings on top of the recipe, such as piagnn.interest=false or larc.split=global.
piagnn: {}
larc: {}
