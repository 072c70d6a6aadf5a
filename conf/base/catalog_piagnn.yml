raw_clicks:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/01_raw/piagnn/clicks.parquet
  metadata: {kedro-viz: {layer: raw}}

raw_clicks_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/01_raw/piagnn/provenance.json
  metadata: {kedro-viz: {layer: raw}}

click_items:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/01_raw/piagnn/items.parquet
  metadata: {kedro-viz: {layer: raw}}

sessions:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/02_intermediate/piagnn/sessions.parquet
  metadata: {kedro-viz: {layer: intermediate}}

sessions_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/02_intermediate/piagnn/provenance.json
  metadata: {kedro-viz: {layer: intermediate}}

split_sessions:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/03_primary/piagnn/split_sessions.parquet
  metadata: {kedro-viz: {layer: primary}}

split_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/03_primary/piagnn/split_provenance.json
  metadata: {kedro-viz: {layer: primary}}

train_clicks:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/03_primary/piagnn/train.parquet
  metadata: {kedro-viz: {layer: primary}}

validation_clicks:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/03_primary/piagnn/validation.parquet
  metadata: {kedro-viz: {layer: primary}}

test_clicks:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/03_primary/piagnn/test.parquet
  metadata: {kedro-viz: {layer: primary}}

piagnn_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/03_primary/piagnn/provenance.json
  metadata: {kedro-viz: {layer: primary}}

train_pairs:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/05_model_input/piagnn/train_pairs.parquet
  metadata: {kedro-viz: {layer: model_input}}

validation_pairs:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/05_model_input/piagnn/validation_pairs.parquet
  metadata: {kedro-viz: {layer: model_input}}

test_pairs:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/05_model_input/piagnn/test_pairs.parquet
  metadata: {kedro-viz: {layer: model_input}}

trained_network:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/piagnn_steps/trained
  metadata: {kedro-viz: {layer: models}}

two_stage_model:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/piagnn_steps/two_stage
  metadata: {kedro-viz: {layer: models}}

evaluated_model:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/piagnn_steps/evaluated
  metadata: {kedro-viz: {layer: models}}

piagnn_candidate:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/piagnn_steps/candidate
  metadata: {kedro-viz: {layer: models}}

piagnn_model:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/piagnn
  metadata: {kedro-viz: {layer: release}}

test_ranks:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/07_model_output/piagnn/test_ranks.parquet
  metadata: {kedro-viz: {layer: model_output}}

example_lists:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/07_model_output/piagnn/examples.parquet
  metadata: {kedro-viz: {layer: model_output}}

piagnn_curves:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/07_model_output/piagnn/curves.parquet
  metadata: {kedro-viz: {layer: models}}

second_stage_trial:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/piagnn/second_stage.json
  metadata: {kedro-viz: {layer: models}}

simple_rules:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/piagnn/simple_rules.json
  metadata: {kedro-viz: {layer: model_output}}

piagnn_scores:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/piagnn/scores.json
  metadata: {kedro-viz: {layer: model_output}}

piagnn_metrics:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn/metrics.json
  metadata: {kedro-viz: {layer: reporting}}

piagnn_report:
  type: nextpick.datasets.TextDataset
  filepath: ${runtime_params:out,data}/08_reporting/piagnn/report.html
  metadata: {kedro-viz: {layer: reporting}}
