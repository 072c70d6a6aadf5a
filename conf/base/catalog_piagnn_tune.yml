piagnn_tune_parameters:
  type: nextpick.datasets.TextDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_tune/parameters_tuned.yml
  metadata: {kedro-viz: {layer: reporting}}

piagnn_tune_metrics:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_tune/metrics.json
  metadata: {kedro-viz: {layer: reporting}}
