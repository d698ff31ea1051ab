#!/usr/bin/env bash
# The paper's experiments. Run it again to go on after an interruption.
# Arguments go to the commands that train a translator, as in: recipes/experiments.sh --dry-run
# PARTS chooses among them, as in: PARTS="rivals distance" recipes/experiments.sh
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k and en-de}
multi30k=("$data"/multi30k/train.{en,de} --valid "$data"/multi30k/val.{en,de}
  --test "$data"/multi30k/test_2016_flickr.{en,de} --set threads=1 "$@")

for part in ${PARTS:-quick ablations rivals layers distance}; do
  case $part in
    quick)
      transduce experiment ablations "${multi30k[@]}" --base quick \
        --rows "$(dirname "$0")/ablation-rows.toml" \
        --only yours "no residuals" "frozen random embeddings" "no scaling of attention"
      transduce experiment positions "${multi30k[@]}" --base quick
      ;;
    ablations)
      transduce experiment ablations "${multi30k[@]}" \
        --only seeds "heads 1" "d_model 64" "dropout 0.0" "no positions"
      ;;
    rivals)
      europarl=runs/europarl
      mkdir -p $europarl
      for language in en de; do
        gzip -dc "$data/en-de/europarl.$language.gz" | awk -v folder=$europarl -v l=$language \
          '{ print > (folder "/" (NR % 14 == 0 ? "test" : NR % 56 == 1 ? "valid" : "train") "." l) }'
      done
      steps=--steps=18000
      [[ " $* " == *" --steps"* || " $* " == *" --minutes"* ]] && steps=
      # Batches of one length, as in the paper, so that the rivals spend no time on padding.
      transduce experiment rivals $europarl/train.{en,de} --valid $europarl/valid.{en,de} \
        --test $europarl/test.{en,de} $steps --set threads=1 --set group_by_length=true \
        --set warmup_steps=400 --set validate_every=500 "$@"
      ;;
    layers | distance) [[ " $* " == *" --dry-run "* ]] || transduce experiment "$part" ;;
    *) echo "PARTS may name quick, ablations, rivals, layers and distance, but not $part." >&2; exit 2 ;;
  esac
done
