defaults: [_nisqa, _self_]

summary: Your own single-ended NISQA checkpoint, of any architecture

source: {released: false, revision: null}

license: {id: unknown}
