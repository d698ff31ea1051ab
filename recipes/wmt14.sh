#!/usr/bin/env bash
# The paper's four runs (Table 2), from the download to the score on newstest2014:
#
#   recipes/wmt14.sh de|fr base|big [OPTIONS FOR transduce train]
#
# NOT RUN IN FULL. Each has been run for two small steps on Multi30k. The dataset ids are
# in mtdata 0.5.1's index, but the download has not been run. docs/scale.md lists the departures.
#
# It needs `pip install mtdata`, unless TRAIN, VALID and TEST name local files without their
# endings: TRAIN=data/train stands for data/train.en and data/train.de. Run it again to resume.
set -euo pipefail
to=${1-} preset=${2-}

case $to-$preset in
  de-base) averaged=5 settings=() ;;
  de-big) averaged=20 settings=() ;;
  fr-base) averaged=5 settings=(--set vocabulary_size=32000) ;;
  fr-big) averaged=20 settings=(--set vocabulary_size=32000 --set dropout=0.1) ;;
  *) echo "Usage: $0 de|fr base|big [OPTIONS FOR transduce train]" >&2 && exit 2 ;;
esac
shift 2
run=runs/wmt14-en-$to-$preset

if [[ -n ${TRAIN-}${VALID-}${TEST-} ]]; then
  : "${TRAIN:?set all of TRAIN, VALID and TEST}" "${VALID:?set it too}" "${TEST:?set it too}"
  train=("$TRAIN".{en,"$to"}) valid=("$VALID".{en,"$to"}) test=("$TEST".{en,"$to"})
else
  if [[ $to == de ]]; then
    code=deu corpora=(OPUS-news_commentary-v9.1-deu-eng)
  else
    code=fra corpora=(OPUS-{news_commentary-v9.1,multiun-v1,giga_fren-v2}-eng-fra)
  fi
  data=runs/wmt14-en-$to-data
  if [[ ! -e $data/mtdata.signature.txt ]]; then # which mtdata writes last
    mtdata get --langs "eng-$code" --out "$data" --merge \
      --train Statmt-{europarl_wmt13-7,commoncrawl_wmt13-1}-"$code"-eng "${corpora[@]}" \
      --dev "Statmt-newstest-2013-eng-$code" --test "Statmt-newstest_${to}en-2014-$code-eng"
  fi
  train=("$data"/train.{eng,"$code"}) valid=("$data"/dev.{eng,"$code"})
  test=("$data"/test1.{eng,"$code"})
fi

# Checkpoints are written only at validations, so that those averaged are evenly spaced.
settings+=(--set save_seconds=1000000000)
launch=(transduce)
gpus=$(python -c 'import torch; print(torch.cuda.device_count())')
if ((gpus > 1)); then
  launch=(torchrun --standalone --nproc-per-node "$gpus" -m transduce)
fi
"${launch[@]}" train "${train[@]}" --valid "${valid[@]}" --out "$run" --preset "$preset" \
  "${settings[@]}" "$@"

# The run folder holds whichever model validated best. The paper always took the average.
checkpoints=("$run"/checkpoints/step-*)
first=$((${#checkpoints[@]} > averaged ? ${#checkpoints[@]} - averaged : 0))
rm -rf "$run/averaged"
transduce average "${checkpoints[@]:first}" --out "$run/averaged"
transduce evaluate "${test[@]}" --model "$run/averaged" --beam 4 --alpha 0.6 \
  --precision float32 --paper-bleu
