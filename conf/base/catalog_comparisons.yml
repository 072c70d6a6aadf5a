piagnn_comparison_table:
  type: nextpick.datasets.CSVDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_comparison/comparison.csv
  metadata: {kedro-viz: {layer: reporting}}

piagnn_comparison_report:
  type: nextpick.datasets.TextDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_comparison/report.html
  metadata: {kedro-viz: {layer: reporting}}

larc_comparison_table:
  type: nextpick.datasets.CSVDataset
  filepath: ${runtime_params:out,data}/08_reporting/larc_comparison/comparison.csv
  metadata: {kedro-viz: {layer: reporting}}

larc_comparison_report:
  type: nextpick.datasets.TextDataset
  filepath: ${runtime_params:out,data}/08_reporting/larc_comparison/report.html
  metadata: {kedro-viz: {layer: reporting}}
