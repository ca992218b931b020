#!/usr/bin/env bash
# What share of the peak do I get? This is the Switchboard network at growing batches.
# shellcheck source=../steps/common.sh
source "$(dirname "$(realpath "$0")")/../steps/common.sh"
parse_options "" "$@"
no_more_arguments

nnet-bench peaks
nnet-bench --batch=8,32,256,2048 'net:440,6*sigmoid:2048,softmax:9000'
