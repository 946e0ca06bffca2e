family: stanza
task: stanza
summary: Tokens, part-of-speech tags, features and lemmas from raw text

lang: en
package: default
processors: null  # all that the package has, or a list such as [tokenize,pos]
version: 1.15.0   # of the catalogue, and so the tag of the files on the Hub
catalogue: null   # its address; by default Stanza's own, which follows $STANZA_RESOURCES_URL
treebank: null    # a CoNLL-U file, on which accuracy may fall by 0.1 point at most

# Files of your own, in place of the package's. The names are those of stanza.Pipeline.
tokenize_model_path: null
tokenize_forward_charlm_path: null
mwt_model_path: null
pos_model_path: null
pos_pretrain_path: null
pos_forward_charlm_path: null
pos_backward_charlm_path: null
lemma_model_path: null
lemma_pretrain_path: null
lemma_forward_charlm_path: null
lemma_backward_charlm_path: null

source:
  released: true
  title: Stanza
  authors: Stanford NLP Group
  homepage: https://github.com/stanfordnlp/stanza
  revision: v${..version}
  citation: |
    @inproceedings{qi2020stanza,
      author = {Qi, Peng and Zhang, Yuhao and Zhang, Yuhui and Bolton, Jason and Manning, Christopher D.},
      title = {Stanza: A {Python} Natural Language Processing Toolkit for Many Human Languages},
      booktitle = {Proceedings of the 58th Annual Meeting of the Association for Computational Linguistics: System Demonstrations},
      year = {2020}
    }

license:
  id: odc-by
  note: >-
    Stanza's site puts its language packs under ODC-By, and its English Hub page says Apache-2.0.
    The treebanks that they were trained on keep their own terms, and some forbid commercial use.

changes:
  - Each network is a graph over padded batches with true lengths, and decoding runs inside its graph.
  - Results do not depend on what else is in a batch.
  - A long token keeps its form, where the original writes <UNK>.
  - The parser and the other processors are left out.

card:
  pipeline_tag: token-classification
  tags: [stanza, part-of-speech, lemmatization, universal-dependencies]
  language: ${..lang}
  usage: null         # the snippets are in cards/, unless these two replace them
  onnxruntime: null

converter:
  _target_: speechzoo_conversion.stanza.converter.convert
  lang: ${..lang}
  package: ${..package}
  processors: ${..processors}
  catalogue: ${..catalogue}
  version: ${..version}
  paths:
    tokenize_model_path: ${...tokenize_model_path}
    tokenize_forward_charlm_path: ${...tokenize_forward_charlm_path}
    mwt_model_path: ${...mwt_model_path}
    pos_model_path: ${...pos_model_path}
    pos_pretrain_path: ${...pos_pretrain_path}
    pos_forward_charlm_path: ${...pos_forward_charlm_path}
    pos_backward_charlm_path: ${...pos_backward_charlm_path}
    lemma_model_path: ${...lemma_model_path}
    lemma_pretrain_path: ${...lemma_pretrain_path}
    lemma_forward_charlm_path: ${...lemma_forward_charlm_path}
    lemma_backward_charlm_path: ${...lemma_backward_charlm_path}

network:
  _target_: speechzoo_models.stanza.graphs.Stanza
  parts: ???

blueprint: {_target_: speechzoo_conversion.stanza.architecture.architecture}

reference:
  _target_: speechzoo_conversion.stanza.reference.Reference
  lang: ${..lang}
  package: ${..package}
  processors: ${..processors}
  paths: ${..converter.paths}

probes:
  _target_: speechzoo_conversion.stanza.probes.probes
  treebank: ${..treebank}

# 1 in 5,000. Each probe is shorter than that, so none may differ at all.
tolerances:
  tokens: {metric: mismatch_rate, limit: 2.0e-4}
  words: {metric: mismatch_rate, limit: 2.0e-4}
  tags: {metric: mismatch_rate, limit: 2.0e-4}
  lemmas: {metric: mismatch_rate, limit: 2.0e-4}
  upos_scores: {metric: max_of_peak, limit: 1.0e-4}
  # In points, if there is a treebank.
  upos_accuracy: &accuracy {metric: max_drop, limit: 0.1}
  xpos_accuracy: *accuracy
  feats_accuracy: *accuracy
  lemma_accuracy: *accuracy

# The probes are mostly nonsense, on which models hesitate; one moved sentence end retags a few words.
tolerances_fp16:
  tokens: {metric: mismatch_rate, limit: 1.0e-2}
  words: {metric: mismatch_rate, limit: 1.0e-2}
  tags: {metric: mismatch_rate, limit: 2.0e-2}
  lemmas: {metric: mismatch_rate, limit: 2.0e-2}
  upos_scores: {metric: max_of_peak, limit: 5.0e-3}
  upos_accuracy: *accuracy
  xpos_accuracy: *accuracy
  feats_accuracy: *accuracy
  lemma_accuracy: *accuracy

tolerances_int8:
  tokens: {metric: mismatch_rate, limit: 1.0e-2}
  words: {metric: mismatch_rate, limit: 1.0e-2}
  tags: {metric: mismatch_rate, limit: 3.0e-2}
  lemmas: {metric: mismatch_rate, limit: 2.0e-2}
  upos_scores: {metric: max_of_peak, limit: 2.0e-2}
  upos_accuracy: *accuracy
  xpos_accuracy: *accuracy
  feats_accuracy: *accuracy
  lemma_accuracy: *accuracy
