#!/usr/bin/env bash
# The paper's recipe (post-norm, Adam, equation 3 and averaging) on tokenised Multi30k.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k}/multi30k/tokenised

score() {
  transduce translate --model runs/paper-recipe --raw "$@" -i "$data"/test_2016_flickr.en |
    sacrebleu "$data"/test_2016_flickr.de --tokenize none --force
}

transduce train "$data"/train.{en,de} --valid "$data"/val.{en,de} --out runs/paper-recipe \
  --preset tiny --steps 8000
score --beam 5 --alpha 2 # α was chosen on the validation set, from 0.6, 1, 1.5 and 2
score                    # the paper's search
