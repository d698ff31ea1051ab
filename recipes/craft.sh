#!/usr/bin/env bash
# Parsers on CRAFT's official split. Nothing else should be running.
#
#   craft.sh [full] [tenth] [semi]      all three, if none is named
#
# Budgets, in minutes: FULL, TENTH, QUARTER (a quarter of the trees) and SEMI (that quarter, and the
# confident share, KEEP, of its parser's trees for the other sentences). PART is test or dev.
# OPTIONS are added to every training, as in OPTIONS="--set threads=1".
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds craft}/craft
runs=${RUNS:-runs}
gold=$data/${PART:-test}.trees.gz
mkdir -p "$runs"

# The training trees whose line number meets a condition.
lines() { gzip -dc "$data/train.trees.gz" | awk "$1"; }

train_and_score() {
  local out=$runs/craft-$1 minutes=$2
  shift 2
  # shellcheck disable=SC2086
  transduce parser train "$@" --valid "$data/dev.trees.gz" --out "$out" --minutes "$minutes" ${OPTIONS:-}
  echo "== $out"
  transduce parser parse --treebank -i "$gold" --model "$out" -o "$out.trees"
  transduce parser score "$gold" "$out.trees"
  transduce parser score "$gold" "$out.trees" --no-gold-punctuation
}

[ $# -gt 0 ] || set -- full tenth semi
for setting in "$@"; do
  case $setting in
    full) train_and_score full "${FULL:-50}" "$data/train.trees.gz" ;;
    tenth)
      lines 'NR % 10 == 0' > "$runs/craft-tenth.mrg"
      train_and_score tenth "${TENTH:-2}" "$runs/craft-tenth.mrg"
      ;;
    semi)
      lines 'NR % 4 == 0' > "$runs/craft-quarter.mrg"
      train_and_score quarter "${QUARTER:-10}" "$runs/craft-quarter.mrg"
      # --treebank reads the words alone, so the other trees serve as raw text.
      lines 'NR % 4' | transduce parser parse --treebank --keep "${KEEP:-0.5}" \
        --model "$runs/craft-quarter" -o "$runs/craft-confident.mrg"
      train_and_score semi "${SEMI:-10}" "$runs"/craft-{quarter,confident}.mrg
      ;;
    *) echo "There is no setting called $setting. Choose from: full, tenth, semi." >&2; exit 2 ;;
  esac
done
