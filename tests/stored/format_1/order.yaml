name: order
nodes:
  price: {type: activity, config: {function: "flows:note", arguments: {word: "price"}}}
  doubled: {type: calculate, config: {expression: "input.n * 2"}}
  rounds:
    type: loop
    config: {over: 2}
    branches:
      body:
        nodes:
          item: {type: calculate, config: {expression: "loop.index + nodes.doubled"}}
  check: {type: manual, needs: [price, rounds], config: {question: "Ship {{nodes.doubled}}?"}}
  ship: {type: activity, needs: [check], config: {function: "flows:note", arguments: {word: "ship"}}}
output: ["{{nodes.rounds}}", "{{nodes.ship}}"]
