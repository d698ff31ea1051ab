#!/usr/bin/env bash
# The English-German model that ships in the package: src/transduce/starter.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds en-de and wmt}

corpus=("$data"/en-de/{tatoeba,europarl}.{en,de}.gz --valid "$data"/en-de/tatoeba-dev.{en,de})
common=(--weights 1 0.5 --set dropout=0 --set batch_tokens=1792 --set muon_decay=0.04 --set adam_decay=0.02)

# Two stages: batches by length, up to step 2,120; then random batches, down to a rate of zero.
transduce train "${corpus[@]}" "${common[@]}" --out runs/starter-first --steps 3200 \
  --set d_model=128 --set d_ff=512 --set encoder_layers=3 --set decoder_layers=2 \
  --set vocabulary_size=6000 --set group_by_length=true --set micro_batch_tokens=2048 \
  --set learning_rate=0.009 --set average_last=6
transduce train "${corpus[@]}" "${common[@]}" --out runs/starter --steps 2700 \
  --init runs/starter-first/checkpoints/step-0002120 --set optimizer=muon --set warmup_steps=30 \
  --set group_by_length=false --set micro_batch_tokens=32768 \
  --set muon_rate=0.006 --set learning_rate=0.004 --set alpha=1
transduce quantize runs/starter --out runs/starter-int8
transduce evaluate "$data"/en-de/tatoeba-test.{en,de} --model runs/starter-int8
transduce evaluate "$data"/wmt/en-de/newstest2014.{en,de} --model runs/starter-int8
