piagnn_backtest_table:
  type: nextpick.datasets.CSVDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_backtest/periods.csv
  metadata: {kedro-viz: {layer: reporting}}

piagnn_backtest_metrics:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_backtest/metrics.json
  metadata: {kedro-viz: {layer: reporting}}

piagnn_backtest_report:
  type: nextpick.datasets.TextDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_backtest/report.html
  metadata: {kedro-viz: {layer: reporting}}
