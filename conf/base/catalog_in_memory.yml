# Comparisons and searches prepare their own tables, under names such as piagnn_tune__train_clicks.
"{pipeline}__{table}":
  type: MemoryDataset
  copy_mode: assign

piagnn_decision:
  type: MemoryDataset
  copy_mode: assign

piagnn_update_decision:
  type: MemoryDataset
  copy_mode: assign

larc_decision:
  type: MemoryDataset
  copy_mode: assign
