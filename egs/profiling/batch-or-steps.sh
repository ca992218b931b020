#!/usr/bin/env bash
# Why is a batch of 100 streams x 10 steps faster than 10 x 100? Both are 1,000 frames.
# shellcheck source=../steps/common.sh
source "$(dirname "$(realpath "$0")")/../steps/common.sh"
parse_options "" "$@"
no_more_arguments

nnet-bench --seconds=1.5 --batch=10,100 --steps=10,100 net:40,lstm:512,softmax:10
