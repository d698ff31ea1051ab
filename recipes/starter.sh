#!/usr/bin/env bash
# The English-German model that ships in the package: src/transduce/starter.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds en-de and wmt}

stage() {
  transduce train "$data"/en-de/{tatoeba,europarl}.{en,de}.gz --weights 1 0.5 \
    --valid "$data"/en-de/tatoeba-dev.{en,de} --set dropout=0 --set optimizer=muon \
    --set muon_decay=0.04 --set adam_decay=0.02 "$@"
}
later=(--set group_by_length=false --set micro_batch_tokens=32768 --set warmup_steps=30
  --set muon_rate=0.006 --set learning_rate=0.004)

# Batches by length, up to step 2,120; then random batches, twice down to a rate of zero.
stage --out runs/starter-1 --steps 3200 --set batch_tokens=1792 --set learning_rate=0.009 \
  --set d_model=128 --set d_ff=512 --set encoder_layers=3 --set decoder_layers=2 \
  --set vocabulary_size=6000 --set group_by_length=true --set micro_batch_tokens=2048 \
  --set average_last=6
stage --out runs/starter-2 --steps 2700 --set batch_tokens=1792 "${later[@]}" \
  --init runs/starter-1/checkpoints/step-0002120
stage --out runs/starter --steps 2600 --set batch_tokens=3072 "${later[@]}" --init runs/starter-2
transduce quantize runs/starter --out runs/starter-int8
transduce evaluate "$data"/en-de/tatoeba-test.{en,de} --model runs/starter-int8
transduce evaluate "$data"/wmt/en-de/newstest2014.{en,de} --model runs/starter-int8
