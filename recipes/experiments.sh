#!/usr/bin/env bash
# The paper's experiments on Multi30k. Run it again to go on after an interruption.
# Arguments go to those that train, as in: recipes/experiments.sh --dry-run
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k}/multi30k
common=("$data"/train.{en,de} --valid "$data"/val.{en,de} --test "$data"/test_2016_flickr.{en,de}
  --set threads=1 "$@")
quick=("${common[@]}" --base quick --out runs/experiments-quick)

transduce experiment ablations "${common[@]}" \
  --only seeds "heads 1" "d_model 64" "dropout 0.0" "no positions"
transduce experiment ablations "${quick[@]}" --rows "$(dirname "$0")/ablation-rows.toml" \
  --only yours "no residuals" "frozen random embeddings" "no scaling of attention"
transduce experiment rivals "${quick[@]}"
transduce experiment positions "${quick[@]}"
[[ " $* " == *" --dry-run "* ]] && exit
transduce experiment layers
transduce experiment distance
