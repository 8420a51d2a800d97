// What the profile is taken from: objects, arrays, strings and calls.
function Node(key) { this.key = key; this.left = this.right = null; }
function insert(node, key) {
    if (!node) return new Node(key);
    if (key < node.key) node.left = insert(node.left, key); else node.right = insert(node.right, key);
    return node;
}
function depth(node) { return node ? 1 + Math.max(depth(node.left), depth(node.right)) : 0; }

var total = 0;
for (var round = 0; round < 20; round++) {
    var tree = null, counts = {}, list = [];
    for (var i = 0; i < 3000; i++) {
        var key = (i * 7919 + round) % 10007, word = "w" + (key & 255);
        tree = insert(tree, key);
        counts[word] = (counts[word] || 0) + word.charCodeAt(1);
        list.push(key);
    }
    total += depth(tree) + list.filter(function (n) { return n % 3 === 0; }).join(",").length;
}
total;
