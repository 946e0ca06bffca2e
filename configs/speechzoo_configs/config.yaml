defaults:
  - model: silero_vad
  - _self_

checkpoint: null          # your own weights, in place of the recipe's released ones
output_dir: onnx_exports
name: null                # the bundle's folder under output_dir; the recipe's name by default
precision: fp32           # fp16 halves the stored weights, in recipes that have tolerances_fp16;
                          # int8 is faster and approximate, in those that have tolerances_int8
license: null             # the licence of your own weights, as a Hub id such as mit

# Publishing
repo: null                # OWNER/NAME on the Hugging Face Hub; {name} stands for the bundle's name
tag: null                 # a tag for the commit, such as v1.0
move_tag: false           # move that tag if it already marks other files
private: false            # create the repository as private; refuse if it exists and is public
overwrite: false          # publish into a repository that holds something other than a bundle
dry_run: false            # check the bundle and list its files, and contact no server
