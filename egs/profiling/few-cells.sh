#!/usr/bin/env bash
# Why are 10 cells not much faster than 100?
# shellcheck source=../steps/common.sh
source "$(dirname "$(realpath "$0")")/../steps/common.sh"
parse_options "" "$@"
no_more_arguments

nnet-bench --seconds=1.5 --hidden=10,100 --batch=1,40 --steps=100 net:40,lstm:H,softmax:10
