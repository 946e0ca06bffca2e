task: generic
summary: A small model for testing the pipeline
source: {title: Toy, authors: The speechzoo tests}
license: {id: mit, holder: the speechzoo tests}
converter: {_target_: tests.pipeline.builders.convert}
network:
  _target_: tests.pipeline.builders.Toy
  width: ???
  fault: null
reference: {_target_: tests.pipeline.builders.Reference}
probes: {_target_: tests.pipeline.builders.probes}
tolerances:
  scores: {metric: max_abs, limit: 1.0e-5}
tolerances_fp16:
  scores: {metric: max_abs, limit: 1.0e-2}
