#!/usr/bin/env bash
# The English-German model that ships in the package: src/transduce/starter.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds en-de and wmt}

transduce train "$data"/en-de/{tatoeba,europarl}.{en,de}.gz --weights 1 0.5 \
  --valid "$data"/en-de/tatoeba-dev.{en,de} --out runs/starter --steps 3200 \
  --set d_model=128 --set d_ff=512 --set encoder_layers=3 --set decoder_layers=2 \
  --set vocabulary_size=6000 --set dropout=0 --set batch_tokens=1792 \
  --set learning_rate=0.009 --set muon_decay=0.04 --set adam_decay=0.02
transduce quantize runs/starter --out runs/starter-int8
transduce evaluate "$data"/en-de/tatoeba-test.{en,de} --model runs/starter-int8
transduce evaluate "$data"/wmt/en-de/newstest2014.{en,de} --model runs/starter-int8
