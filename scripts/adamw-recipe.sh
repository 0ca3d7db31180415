# The flags of `train` and `compare` for AdamW on soft labels. Other scripts source this.
adamw=(--optimizer adamw --labels soft --schedule one-cycle --adam-betas 0.9,0.999 --weight-decay 0.01 --decay all)
