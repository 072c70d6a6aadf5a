# Kedro's own lines are hidden, so that a run shows its nodes, its result and any error once.
# Set the `kedro` level to INFO to see every load and save.
version: 1
disable_existing_loggers: false
formatters:
  plain:
    format: "%(message)s"
handlers:
  stderr:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stderr
loggers:
  kedro:
    level: CRITICAL
  kedro_viz.integrations:
    level: ERROR
  nextpick:
    level: INFO
root:
  handlers: [stderr]
