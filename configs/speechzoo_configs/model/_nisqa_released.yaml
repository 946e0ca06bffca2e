# The `args` of the released checkpoints, from which their blueprints are built without the weights.
# A blueprint is the graph with no trained value in it (docs/recipes.md). An export reads the checkpoint.
defaults: [_nisqa, _self_]

blueprint:
  _target_: speechzoo_conversion.nisqa.converter.architecture
  args:
    ms_n_fft: 4096
    ms_hop_length: 0.01
    ms_win_length: 0.02
    ms_n_mels: 48
    ms_fmax: 20000
    ms_seg_length: 15
    ms_seg_hop_length: 4
    cnn_model: adapt
    cnn_c_out_1: 16
    cnn_c_out_2: 32
    cnn_c_out_3: 64
    cnn_kernel_size: [3, 3]
    cnn_pool_1: [24, 7]
    cnn_pool_2: [12, 5]
    cnn_pool_3: [6, 3]
    td: self_att
    td_sa_d_model: 64
    td_sa_nhead: 1
    td_sa_num_layers: 2
    td_sa_h: 64
    pool: att
    pool_att_h: 128
