#!/usr/bin/env bash
# Why don't my streams overlap? Two products, and two convolutions, on one stream and on two.
# shellcheck source=local/common.sh
source "$(dirname "$(realpath "$0")")/local/common.sh"
parse_options "" "$@"
no_more_arguments
need_gpu

attempt nnet-bench --overlap --device=gpu --seconds=0.05 --batch=256,4096 \
  --hidden=128,512,2048,4096 op:AddMatMat
attempt nnet-bench --overlap --device=gpu --seconds=0.05 --batch=8,64,512,4096 --hidden=128 \
  op:Convolution
((failures == 0))
