# shellcheck shell=bash
# The recipes' TDNN-F, whose size follows the hours of data. recipe.sh sources this.

declare model use_gpu layers head train_options

# Prints the frames of train, with its copies.
training_frames() { awk '{ sum += $2 } END { printf "%.0f\n", sum }' data-fbank/train/utt2num_frames; }

# Settles `layers` and `head` where they are `auto`. The options that it adds come first, so that a
# recipe's own replace them. The decay lets the weights forget in about an iteration.
size_tdnnf() {
  local sizes=(512/96 768/96 1024/128 1536/160 2048/192) # width and bottleneck
  local hours size late_layers streams iterations decay dropout=/0.1 far_layers=
  hours=$(($(training_frames) / 360000))
  if ((hours < 6)); then
    size=0 late_layers=6 streams=32 iterations=60 decay=2
  elif ((hours < 60)); then
    size=1 late_layers=8 streams=128 iterations=70 decay=2
  elif ((hours < 600)); then
    size=2 late_layers=10 streams=128 iterations=20 decay=0.1
  else
    size=3 late_layers=12 streams=128 iterations=12 decay=0.02
  fi
  if [[ $model == tdnnf-wide ]]; then
    size=$((size + 1)) dropout=''
    far_layers="4*tdnnf:${sizes[size]}/2,"
  fi
  local width=${sizes[size]%/*} layer=tdnnf:${sizes[size]}
  if [[ $layers == auto ]]; then
    layers="tdnn:$width,3*$layer/1$dropout,subsample:3,$layer/0$dropout,$late_layers*$layer/1$dropout,"
    layers+=${far_layers}bottleneck:192
  fi
  [[ $layers =~ tdnn|lstm|splice ]] ||
    warn "The layers $layers see one frame at a time. If they are meant for the DNN, give --model dnn"
  [[ $head != auto ]] || head=prefinal:$width/192
  train_options=(--num-streams="$streams" --max-iters="$iterations" --weight-decay="$decay" "${train_options[@]}")
}

# padded_outputs CHUNK
# Prints the outputs that an iteration computes, of which there is one for three frames. An
# utterance's last chunk is padded, and no chunk is much longer than the longest utterance.
padded_outputs() {
  awk -v chunk="$1" '{ outputs = int(($2 + 2) / 3); chunks += int((outputs + chunk - 1) / chunk) }
    outputs > longest { longest = outputs }
    END { printf "%.0f\n", chunks * (longest < chunk ? longest : chunk) }' data-fbank/train/utt2num_frames
}

# Without a GPU, says how long training will take. It times one step, with a guess at the outputs and
# cross-entropy for both heads.
estimate_cpu_training() {
  [[ $use_gpu != @(yes|wait) ]] || return 0
  [[ $use_gpu == no ]] || ! cuda-gpu-available 2>/dev/null || return 0
  local dim network iterations chunk speed outputs=1500
  dim=$(feat-to-dim --quiet scp:data-fbank/train/feats.scp -)
  # With a small TDNN layer in front, any layers take batches of chunks.
  network=net:$dim,tdnn:$dim,$(all_layers $outputs)
  iterations=$(train_option max-iters 1)
  chunk=$(train_option batch-size auto)
  [[ $chunk != auto ]] || chunk=50
  # Longer chunks than these have much the same speed, and might not fit in memory.
  local length=$((chunk < 200 ? chunk : 200))
  speed=$(DOPPIO_USE_GPU='' nnet-bench --quiet --device=cpu --num-threads="${OMP_NUM_THREADS:-$(nproc)}" \
    ${precision:+"--precision=$precision"} --batch=16 --steps=$length --json=/dev/fd/3 \
    "${network/linear:$outputs/softmax:$outputs}" 3>&1 >/dev/null |
    sed 's/.*"frames_per_s":\([^,]*\).*/\1/') || die "mend the recipe's layers"
  # That speed counts outputs.
  awk -v outputs=$(($(padded_outputs "$chunk") * iterations)) -v speed="$speed" 'BEGIN {
    minutes = outputs / speed / 60
    if (minutes < 2) exit
    time = minutes < 120 ? sprintf("%.0f minutes", minutes) : sprintf("%.0f hours", minutes / 60)
    print "  Training will take about " time " on this CPU. --model dnn is far quicker, but makes more errors."
  }' >&2
}
