#!/usr/bin/env bash
# Why does a network of 50 and 25 units gain so little from threads, or from a GPU?
# shellcheck source=../steps/common.sh
source "$(dirname "$(realpath "$0")")/../steps/common.sh"
parse_options "" "$@"
no_more_arguments

nnet-bench --seconds=1 --batch=1,8,16,64,256 net:40,sigmoid:50,sigmoid:25,softmax:10
