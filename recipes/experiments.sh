#!/usr/bin/env bash
# The paper's experiments on Multi30k: hours on a CPU. Run it again to go on after an interruption.
# Arguments go to the three that train, as in: recipes/experiments.sh --dry-run
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k}/multi30k
corpus=("$data"/train.{en,de} --valid "$data"/val.{en,de} --test "$data"/test_2016_flickr.{en,de})

for experiment in rivals positions ablations; do
  transduce experiment $experiment "${corpus[@]}" "$@"
done
[[ " $* " == *" --dry-run "* ]] || transduce experiment layers
