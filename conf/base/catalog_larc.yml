raw_ratings:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/01_raw/larc/ratings.parquet
  metadata: {kedro-viz: {layer: raw}}

rated_items:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/01_raw/larc/items.parquet
  metadata: {kedro-viz: {layer: raw}}

raw_ratings_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/01_raw/larc/provenance.json
  metadata: {kedro-viz: {layer: raw}}

larc_provenance:
  type: nextpick.datasets.ProvenanceDataset
  filepath: ${runtime_params:out,data}/02_intermediate/larc/provenance.json
  metadata: {kedro-viz: {layer: intermediate}}

# These three are bounds over one set of arrays. On disk they would load as three copies.
clean_ratings:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: intermediate}}

train_ratings:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: primary}}

test_ratings:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: primary}}

# The first rows of those three, for their previews.
clean_ratings_sample:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/03_primary/larc/clean_sample.parquet
  metadata: {kedro-viz: {layer: primary}}

train_ratings_sample:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/03_primary/larc/train_sample.parquet
  metadata: {kedro-viz: {layer: primary}}

test_ratings_sample:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/03_primary/larc/test_sample.parquet
  metadata: {kedro-viz: {layer: primary}}

evaluated_larc:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/larc_steps/evaluated
  metadata: {kedro-viz: {layer: models}}

larc_candidate:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/larc_steps/candidate
  metadata: {kedro-viz: {layer: models}}

larc_model:
  type: nextpick.datasets.ModelDataset
  filepath: ${runtime_params:out,data}/06_models/larc
  metadata: {kedro-viz: {layer: release}}

interest_tracking:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/larc/interest_tracking.json
  metadata: {kedro-viz: {layer: model_output}}

rate_sweep:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/07_model_output/larc/rate_sweep.parquet
  metadata: {kedro-viz: {layer: model_output}}

list_curves:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/larc/list_curves.json
  metadata: {kedro-viz: {layer: model_output}}

other_split_scores:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/larc/other_split.json
  metadata: {kedro-viz: {layer: model_output}}

example_list:
  type: nextpick.datasets.TableDataset
  filepath: ${runtime_params:out,data}/07_model_output/larc/example_list.parquet
  metadata: {kedro-viz: {layer: model_output}}

larc_scores:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/07_model_output/larc/scores.json
  metadata: {kedro-viz: {layer: model_output}}

list_accuracy:
  type: nextpick.datasets.CSVDataset
  filepath: ${runtime_params:out,data}/08_reporting/larc/list_accuracy.csv
  metadata: {kedro-viz: {layer: reporting}}

split_accuracy:
  type: nextpick.datasets.CSVDataset
  filepath: ${runtime_params:out,data}/08_reporting/larc/split_accuracy.csv
  metadata: {kedro-viz: {layer: reporting}}

larc_metrics:
  type: nextpick.datasets.JSONDataset
  filepath: ${runtime_params:out,data}/08_reporting/larc/metrics.json
  metadata: {kedro-viz: {layer: reporting}}

larc_report:
  type: nextpick.datasets.TextDataset
  filepath: ${runtime_params:out,data}/08_reporting/larc/report.html
  metadata: {kedro-viz: {layer: reporting}}
