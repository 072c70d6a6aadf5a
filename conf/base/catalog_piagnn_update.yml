new_clicks:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/01_raw/piagnn_update/clicks.parquet
  metadata: {kedro-viz: {layer: raw}}

new_clicks_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/01_raw/piagnn_update/provenance.json
  metadata: {kedro-viz: {layer: raw}}

new_items:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/01_raw/piagnn_update/items.parquet
  metadata: {kedro-viz: {layer: raw}}

new_sessions:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/02_intermediate/piagnn_update/sessions.parquet
  metadata: {kedro-viz: {layer: intermediate}}

piagnn_update_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/02_intermediate/piagnn_update/provenance.json
  metadata: {kedro-viz: {layer: intermediate}}

piagnn_update_candidate:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/piagnn_update_steps/candidate
  metadata: {kedro-viz: {layer: models}}

piagnn_update_model:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/piagnn
  metadata: {kedro-viz: {layer: release}}

piagnn_update_scores:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/piagnn_update/scores.json
  metadata: {kedro-viz: {layer: model_output}}

piagnn_update_metrics:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_update/metrics.json
  metadata: {kedro-viz: {layer: reporting}}

piagnn_update_report:
  type: nextpick.datasets.TextDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn_update/report.html
  metadata: {kedro-viz: {layer: reporting}}

saved_model:
  type: MemoryDataset
  copy_mode: assign
